# A scheduler, workers and the nightly job on one machine, with mutual TLS and no published port.
# docs/deployment.md gives the commands.
name: hylord-dist

x-container: &container
  image: hylord-dist
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [ca.crt, tls.crt, tls.key]
  environment:
    DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /run/secrets/ca.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /run/secrets/tls.key
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /run/secrets/tls.key
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /run/secrets/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /run/secrets/tls.key
    # These come from your shell, where it has them.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:

services:
  scheduler:
    <<: *container
    command: dask scheduler --protocol tls --port 8786 --dashboard-address 127.0.0.1:8787
    restart: unless-stopped

  worker:
    <<: *container
    command: dask worker --nthreads 1 --memory-limit 4GiB --dashboard-address 127.0.0.1:0
    restart: unless-stopped
    depends_on: [scheduler]
    deploy:
      replicas: ${WORKERS:-2}

  nightly:
    <<: *container
    command:
      - hylord-nightly
      - ${PROJECT:?set PROJECT to a prefix such as s3://bucket/study}/reference.zarr
      - ${PROJECT}/incoming/
      - ${PROJECT}/cohort.zarr
      - ${PROJECT}/result.zarr
    depends_on: [worker]
    profiles: [job]

secrets:
  ca.crt: {file: tls/ca.crt}
  tls.crt: {file: tls/tls.crt}
  tls.key: {file: tls/tls.key}
