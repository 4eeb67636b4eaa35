// This file counts on descriptors being reused. With the race detector, sync.Pool drops a quarter of the pipes that Go
// splices through, and they stay open until the next garbage collection.

//go:build !race

package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	. "github.com/hangar-project/hangar/test/framework"
)

const homeVariable = "GATEWAY_HOME"

// TestMain also is a gateway with few descriptors, since that limit holds for a whole process.
func TestMain(m *testing.M) {
	dir := os.Getenv(homeVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 512, Max: 512})
	if err == nil {
		err = gateway.Run(context.Background(), home.Home(dir), slog.Default(), func() { fmt.Println("ready") })
	}
	fmt.Println(err)
}

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	socket := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = socket.Close() })
	return socket, netip.MustParseAddrPort(socket.Addr().String())
}

// publishEcho gives a control plane a route to a server that repeats what it is sent.
func publishEcho(t *testing.T, h home.Home, id string) string {
	server, backend := listen(t)
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	free, published := listen(t)
	Check(t, free.Close())
	Check(t, gateway.Table(h).Put(id, gateway.Routes{"api": {Listen: published, Backend: backend}}))
	return published.String()
}

func echo(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestIdleConnectionsToOneClusterShutOutNoOther(t *testing.T) {
	h := home.Home(t.TempDir())
	flooded := publishEcho(t, h, "flooded")
	other := publishEcho(t, h, "other")
	process := Command(t, os.Args[0])
	process.Env = []string{homeVariable + "=" + string(h)}
	output := Must(process.StdoutPipe())(t)
	Check(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	Contains(t, Must(bufio.NewReader(output).ReadString('\n'))(t), "ready")

	connect := func(address string) net.Conn {
		t.Helper()
		conn := Must(new(net.Dialer).DialContext(t.Context(), "tcp", address))(t)
		t.Cleanup(func() { _ = conn.Close() })
		Check(t, echo(conn))
		return conn
	}
	early := connect(other)
	for range 1000 {
		connect(flooded)
	}
	Check(t, echo(early))
	for range 10 {
		connect(other)
	}
}
