//go:build linux

package localnode

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A control socket joins the host to the router, and carries sockets. A socket stays in the network in which it was
// made, so each process can serve or call in the other's.
type control struct{ *net.UnixConn }

// controlDescriptor is the router's end.
const controlDescriptor = 3

// newControl returns the host's end, and the file of the router's.
func newControl() (control, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return control{}, nil, err
	}
	own, err := openControl(pair[0])
	return own, os.NewFile(uintptr(pair[1]), "control"), err
}

func openControl(descriptor int) (control, error) {
	file := os.NewFile(uintptr(descriptor), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return control{}, fmt.Errorf("the control socket: %w", err)
	}
	return control{conn.(*net.UnixConn)}, nil
}

// send passes a copy of a socket, with a message that is not empty.
func (c control) send(message []byte, socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(descriptor uintptr) {
		_, _, sendErr = c.WriteMsgUnix(message, unix.UnixRights(int(descriptor)), nil)
	})
	return errors.Join(err, sendErr)
}

// receive returns io.EOF once the other process has ended. The caller closes the file.
func (c control) receive() (message []byte, socket *os.File, _ error) {
	message, rights := make([]byte, 16<<10), make([]byte, unix.CmsgSpace(4))
	n, rightsLength, _, _, err := c.ReadMsgUnix(message, rights)
	if err != nil {
		return nil, nil, err
	}
	if n == 0 {
		return nil, nil, io.EOF
	}
	headers, err := unix.ParseSocketControlMessage(rights[:rightsLength])
	if err != nil || len(headers) == 0 {
		return nil, nil, errors.Join(errNoSocket, err)
	}
	descriptors, err := unix.ParseUnixRights(&headers[0])
	if err != nil || len(descriptors) == 0 {
		return nil, nil, errors.Join(errNoSocket, err)
	}
	return message[:n], os.NewFile(uintptr(descriptors[0]), "socket"), nil
}

// errNoSocket is what comes of having no descriptor to spare.
var errNoSocket = errors.New("a message came without its socket")

// receiveAs receives a socket, and opens it as a listener or a connection.
func receiveAs[T any](c control, open func(*os.File) (T, error)) (message []byte, socket T, _ error) {
	message, file, err := c.receive()
	if err != nil {
		return nil, socket, err
	}
	defer file.Close()
	socket, err = open(file)
	return message, socket, err
}
