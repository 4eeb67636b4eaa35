package main

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC clears the whole of a pooled buffer for each message, and has no size between 32 KiB and 1 MiB. Each message of
// an etcd snapshot is just over 32 KiB. The codec's pool can be set only for the whole process, before its first use.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 64<<10, 256<<10, 1<<20))
}
