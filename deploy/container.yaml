# Dask's configuration inside the image. Without certificates at /certs, no cluster starts.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /certs/ca.crt
      client: &member
        cert: /certs/tls.crt
        key: /certs/tls.key
      scheduler: *member
      worker: *member
