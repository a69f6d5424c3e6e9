# A scheduler and any number of workers on one machine. See docs/operations.md.
name: lsss-dask

x-member: &member
  image: lsss-dask
  pull_policy: never
  # You own the key and the data, and should own the results.
  user: ${LSSS_USER:?set it to the output of id -u, a colon, and that of id -g}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: ${LSSS_CERTS:-./certs}/storage.env
      required: false
  volumes:
    - type: bind
      source: ${LSSS_CERTS:-./certs}
      target: /certs
      read_only: true
      bind: {create_host_path: false}
    # Jobs name their files by absolute path, so it is the same inside and outside.
    - type: bind
      source: &data ${LSSS_DATA:?set it to the absolute path of a folder for inputs and outputs}
      target: *data
      bind: {create_host_path: false}
    - /tmp

# Dask's HTTP servers ask for no certificate, and start even with --no-dashboard.
services:
  scheduler:
    <<: *member
    command: dask scheduler --host tls://0.0.0.0:8786 --dashboard-address 127.0.0.1:8787
    ports: ["127.0.0.1:8786:8786"]
    restart: unless-stopped

  worker:
    <<: *member
    command: >-
      dask worker tls://scheduler:8786 --dashboard-address 127.0.0.1:0
      --nthreads ${LSSS_THREADS:-2} --memory-limit ${LSSS_MEMORY:-4GiB}
    depends_on: [scheduler]
    restart: unless-stopped
    scale: 2

  # docker compose run --rm client submit --scheduler tls://scheduler:8786 select ...
  client:
    <<: *member
    entrypoint: lsss-dask
    working_dir: *data
    profiles: [client]
