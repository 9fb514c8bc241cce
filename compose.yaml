# Three brokers and ZooKeeper, for trying a cluster out: docker compose up --wait
#
# The host connects to 127.0.0.1:9092, and other containers of this file to weir1:19092.
# Nobody is asked for a login, so the ports are published on loopback only.
name: weir

x-broker: &broker
  build: .
  restart: unless-stopped
  stop_grace_period: 1m # to hand its partitions over
  depends_on:
    zookeeper:
      condition: service_healthy
  healthcheck:
    test: [CMD, weir, cluster, health]
    interval: 5s
    retries: 12

x-settings: &settings
  WEIR_INSECURE: "true"
  WEIR_ZOOKEEPER: zookeeper:2181/weir

services:
  zookeeper:
    image: zookeeper:3.9
    restart: unless-stopped
    environment:
      ZOO_ADMINSERVER_ENABLED: "false"
    volumes: ["zookeeper-data:/data", "zookeeper-log:/datalog"]
    healthcheck:
      test: [CMD, zkServer.sh, status]
      interval: 5s
      retries: 12

  weir1:
    <<: *broker
    environment:
      <<: *settings
      WEIR_BROKER_ID: "1"
      WEIR_ADVERTISE: HOST://127.0.0.1:9092,CONTAINERS://weir1:19092
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9680:9680"]
    volumes: ["weir1:/var/lib/weir"]

  weir2:
    <<: *broker
    environment:
      <<: *settings
      WEIR_BROKER_ID: "2"
      WEIR_ADVERTISE: HOST://127.0.0.1:9093,CONTAINERS://weir2:19092
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:9681:9680"]
    volumes: ["weir2:/var/lib/weir"]

  weir3:
    <<: *broker
    environment:
      <<: *settings
      WEIR_BROKER_ID: "3"
      WEIR_ADVERTISE: HOST://127.0.0.1:9094,CONTAINERS://weir3:19092
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:9682:9680"]
    volumes: ["weir3:/var/lib/weir"]

volumes:
  zookeeper-data:
  zookeeper-log:
  weir1:
  weir2:
  weir3:
