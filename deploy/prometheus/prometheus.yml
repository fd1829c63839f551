# An example. Make the token with: activity-core tokens create prometheus > /etc/prometheus/activity-core.token
rule_files:
  - alerts.yml

scrape_configs:
  # One job for each installation, such as activity-core-staging.
  - job_name: activity-core
    scrape_interval: 30s
    authorization:
      credentials_file: /etc/prometheus/activity-core.token
    static_configs:
      # One target for each process.
      - targets: ["127.0.0.1:8080"]
