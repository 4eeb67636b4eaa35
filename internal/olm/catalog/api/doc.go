// Package api is the gRPC service through which OLM reads a catalog, generated from registry.proto.
package api
