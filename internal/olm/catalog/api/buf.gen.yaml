version: v2
inputs:
  - directory: internal/olm/catalog/api
plugins:
  - {local: bin/protoc-gen-go, out: internal/olm/catalog/api, opt: paths=source_relative}
  - {local: bin/protoc-gen-go-grpc, out: internal/olm/catalog/api, opt: paths=source_relative}
