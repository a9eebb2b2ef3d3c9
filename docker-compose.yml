x-service: &service
  restart: unless-stopped
  stop_grace_period: 35s # the service gives requests in flight 30 s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  spotcast:
    <<: *service
    build: { context: ., target: cpu }
    ports: ["127.0.0.1:8000:8000"]

  # docker compose --profile gpu up spotcast-gpu
  spotcast-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: cuda }
    ports: ["127.0.0.1:8001:8000"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
