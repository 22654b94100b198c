# A scheduler, two workers and an object store, on a network with no way in or out.
#
#   export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...   # any pair; the store adopts it
#   docker compose -f deploy/compose.yaml run --rm client \
#       jostle run cohort.csv -k 4 --out s3://jostle/run.zarr --scheduler tcp://scheduler:8786
name: jostle

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a key for the object store}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret for the object store}

x-jostle: &jostle
  image: jostle
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://store:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"

services:
  store:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -master.volumeSizeLimitMB=1024, -volume.max=0]
    environment: *credentials
    volumes: [store:/data]

  bucket:
    <<: *jostle
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('jostle', exist_ok=True)"]
    depends_on: [store]
    restart: on-failure

  scheduler:
    <<: *jostle
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *jostle
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    deploy: {replicas: 2}
    restart: unless-stopped

  client:
    <<: *jostle
    profiles: [client]
    working_dir: /data
    volumes: ["${PWD}:/data:ro"]
    depends_on:
      worker: {condition: service_started}
      bucket: {condition: service_completed_successfully}

networks:
  default: {internal: true}

volumes:
  store: {}
