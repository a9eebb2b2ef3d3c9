x-service: &service
  restart: unless-stopped
  stop_grace_period: 35s # the service gives requests in flight 30 s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # At the user's home, so that a new volume takes that folder's owner and the user can write to it.
  volumes: ["models:/home/spotcast:ro"]

services:
  spotcast:
    <<: *service
    build: { context: ., target: cpu }
    environment: &serving
      SPOTCAST_MODELS: /home/spotcast
      SPOTCAST_API_KEY: # passed on where it is set
      SPOTCAST_OPEN_METEO_KEY:
    ports: ["127.0.0.1:8000:8000"]

  # docker compose --profile gpu up spotcast-gpu
  spotcast-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: cuda }
    environment: *serving
    ports: ["127.0.0.1:8001:8000"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  # SPOTCAST_MARKET=DE-LU docker compose --profile retrain up --detach
  retrain:
    <<: *service
    profiles: [retrain]
    build: { context: ., target: train }
    init: true
    volumes: ["models:/home/spotcast"]
    environment:
      SPOTCAST_MODELS: /home/spotcast
      SPOTCAST_MARKET: ${SPOTCAST_MARKET:-DE-LU}
      SPOTCAST_OPEN_METEO_KEY:
    entrypoint: [sh, -c]
    command:
      - while :; do if spotcast retrain --market "$$SPOTCAST_MARKET"; then sleep 7d; else sleep 1h; fi; done

volumes:
  models:
