# Prometheus rules. Scrape each node's /metrics with the API key as `authorization: {credentials: ...}`.
groups:
  - name: ringfence
    rules:
      - alert: GuardKeepsFailing
        expr: sum by (processor) (increase(ringfence_fail_closed_total{cause="failedPreprocessor"}[5m])) > 5
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Callers keep hearing the apology, because {{ $labels.processor }} fails."
          description: "See why with `ringfence logs --verdict failed`, and roll back with `ringfence deploy`."
      - alert: CallsAreTurnedAway
        expr: sum(increase(ringfence_refusals_total{reason="full"}[10m])) > 10
        labels:
          severity: ticket
        annotations:
          summary: "Servers are full. Add workers or nodes."
