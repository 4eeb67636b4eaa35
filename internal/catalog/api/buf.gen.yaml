version: v2
inputs:
  - directory: internal/catalog/api
plugins:
  - {local: bin/protoc-gen-go, out: internal/catalog/api, opt: paths=source_relative}
  - {local: bin/protoc-gen-go-grpc, out: internal/catalog/api, opt: paths=source_relative}
