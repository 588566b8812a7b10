# Merge into your own prometheus.yml.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: feedaudit
    scrape_interval: 30s
    authorization:
      # A copy of console/metrics-token from feedaudit's state folder. It opens only /metrics.
      credentials_file: /etc/prometheus/feedaudit-token
    static_configs:
      - targets: ["127.0.0.1:8787"]
