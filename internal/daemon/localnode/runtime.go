//go:build linux

package localnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func dialRuntime(endpoint string) (*grpc.ClientConn, error) {
	const retry = 50 * time.Millisecond
	return grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(
		grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: retry, Multiplier: 1, MaxDelay: retry}, MinConnectTimeout: time.Minute}))
}

// awaitRuntime returns once containerd has recovered its state.
func awaitRuntime(ctx context.Context, endpoint string) error {
	conn, err := dialRuntime(endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	var last error
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, last = criv1.NewRuntimeServiceClient(conn).Status(ctx, &criv1.StatusRequest{})
		return last == nil, nil
	})
	if err != nil {
		return last
	}
	return nil
}

func pull(ctx context.Context, endpoint, image string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	conn, err := dialRuntime(endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = criv1.NewImageServiceClient(conn).PullImage(ctx, &criv1.PullImageRequest{Image: &criv1.ImageSpec{Image: image}})
	return err
}

// ErrStopped says that a node does not run. It pulls the loaded images when it starts.
var ErrStopped = errors.New("the node does not run")

// Pull has a node pull an image now, so that new pods get it whatever their pull policy.
func (c Cluster) Pull(ctx context.Context, node, image string) error {
	if holder, err := c.Running(node).Holder(); err != nil || holder == 0 {
		return errors.Join(ErrStopped, err)
	}
	socket, err := c.OpenOnDisk(node, runtimeSocket, unix.O_PATH)
	if errors.Is(err, os.ErrNotExist) {
		return ErrStopped
	}
	if err != nil {
		return err
	}
	defer socket.Close()
	// The socket's own path may be longer than an address can be.
	return pull(ctx, fmt.Sprint("unix:///proc/self/fd/", socket.Fd()), image)
}

// OpenOnDisk opens a node's file by its path in the node. It follows no link out of the disk.
func (c Cluster) OpenOnDisk(node, path string, flags int) (*os.File, error) {
	disk, err := os.OpenRoot(c.Disk(node))
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	return disk.OpenFile(strings.TrimPrefix(path, "/"), flags, 0)
}
