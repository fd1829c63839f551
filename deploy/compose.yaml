# Everything on one machine. It needs two variables, in the shell or in deploy/.env:
#   ACTIVITY_PROJECT   the absolute path of the folder that `activity-core init` made; its .env holds your settings
#   POSTGRES_PASSWORD  letters and digits, such as from `openssl rand -hex 24`
name: activity-core

x-common: &common
  restart: unless-stopped
  # Docker's default keeps a log for ever.
  logging: { driver: local }

services:
  activity-core:
    <<: *common
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    stop_grace_period: 60s
    # Put a proxy that ends TLS in front of this port.
    ports: ["127.0.0.1:8080:8080"]
    environment:
      DATABASE_URL: postgresql://activity:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@postgres/activity
      NATS_URL: nats://nats:4222
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_UI_URL: http://127.0.0.1:8233
    volumes:
      - ${ACTIVITY_PROJECT:?Set ACTIVITY_PROJECT}:/project:ro
      - activity-core:/data
    depends_on: [postgres, nats, temporal]

  postgres:
    <<: *common
    image: postgres:17
    shm_size: 256mb
    environment:
      POSTGRES_USER: activity
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]

  nats:
    <<: *common
    image: nats:2.14
    command: [--config, /etc/nats/activity.conf]
    volumes: ["./nats.conf:/etc/nats/activity.conf:ro", "nats:/data"]

  # The development server, which has no authentication. It has no file, which an interrupted start could damage and a
  # newer image would not migrate: after a restart, runs and Schedules are made again from Postgres.
  temporal:
    <<: *common
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --ip=0.0.0.0]
    ports: ["127.0.0.1:8233:8233"]

volumes:
  activity-core:
  postgres:
  nats:
