groups:
  - name: spotcast
    rules:
      - alert: SpotcastDown # no other alert can fire while nothing is scraped
        expr: absent(spotcast_model_info)
        for: 5m
      - alert: SpotcastFails
        expr: increase(spotcast_errors_total{cause="internal"}[10m]) > 0
      - alert: SpotcastUnavailable
        expr: increase(spotcast_errors_total{cause="unavailable"}[5m]) > 0
        for: 10m
      - alert: SpotcastModelRefused
        expr: spotcast_model_refused > 0
        for: 5m
      - alert: SpotcastStaleInputs
        expr: increase(spotcast_warnings_total{code=~"stale_prices|stale_data|no_weather"}[90m]) > 0
        for: 2h
      - alert: SpotcastFaultyFeed
        expr: increase(spotcast_warnings_total{code=~"feed_fault|prices_stuck"}[90m]) > 0
        for: 2h
      - alert: SpotcastNoCache
        expr: increase(spotcast_warnings_total{code="no_cache"}[90m]) > 0
      - alert: SpotcastGapsInPrices
        expr: >
          sum(rate(spotcast_input_steps_total{input="price",state!="used"}[2h]))
          / sum(rate(spotcast_input_steps_total{input="price"}[2h])) > 0.05
      - alert: SpotcastRecordFails
        expr: increase(spotcast_record_failures_total[5m]) > 0
        for: 10m
      - alert: SpotcastRecordLoses
        expr: increase(spotcast_record_lost_total[10m]) > 0
      # docs/record.md says how often these fire on real years. Replicas share a record, so they raise one alert.
      # Without `last_over_time`, each restart or failed scrape would begin the wait again.
      - alert: SpotcastDrift
        expr: avg by (job, market) (last_over_time(spotcast_drift{measure="shape_change"}[30m])) > 0.13
        for: 1h
        annotations: { summary: "The daily shape of prices in {{ $labels.market }} is shifted or flipped. Check the feed's clock and sign." }
      - alert: SpotcastWorseThanNaive
        expr: avg by (job, market) (last_over_time(spotcast_drift{measure="relative_mae"}[30m])) > 1.3
        for: 3d
      - alert: SpotcastBandsTooNarrow
        expr: avg by (job, market) (last_over_time(spotcast_drift{measure="coverage"}[30m])) < 0.45
        for: 3d
