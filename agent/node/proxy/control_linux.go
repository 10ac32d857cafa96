package proxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

const (
	maxMessageBytes = 8 << 20
	maxFiles        = 2 + structs.MaxPorts
	callTimeout     = 10 * time.Second
)

func (h Home) socket() string { return filepath.Join(h.Dir, "socket") }

// control is a connection to a proxy's socket. A message is its length, with any files, and then its bytes.
type control struct{ *net.UnixConn }

func (h Home) dial() (*control, error) {
	conn, err := proc.AtSocket(h.socket(), func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
	if err != nil {
		return nil, err
	}
	return &control{conn}, nil
}

func send[T any](c *control, message *T, files []*os.File) error {
	body, err := structs.Wire.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(structs.Each(files, descriptorOf)...)
	}
	defer runtime.KeepAlive(files)
	_ = c.SetWriteDeadline(time.Now().Add(callTimeout)) // on a closed connection, the write fails too
	if _, _, err = c.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(len(body))), rights, nil); err == nil {
		_, err = c.Write(body)
	}
	return err
}

// descriptorOf avoids File.Fd, which could make a socket block for all who share it.
func descriptorOf(file *os.File) (descriptor int) {
	descriptor = -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { descriptor = int(fd) }) // the kernel refuses -1
	}
	return descriptor
}

func receive[T any](c *control) (message T, files []*os.File, err error) {
	var length [4]byte
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsBytes, _, _, err := c.ReadMsgUnix(length[:], rights)
	if err != nil {
		return message, nil, err
	}
	parts, _ := unix.ParseSocketControlMessage(rights[:rightsBytes]) // the kernel has written them
	for i := range parts {
		descriptors, _ := unix.ParseUnixRights(&parts[i])
		files = append(files, structs.Each(descriptors, func(fd int) *os.File { return os.NewFile(uintptr(fd), "received") })...)
	}
	size := binary.BigEndian.Uint32(length[:])
	if n != len(length) || size > maxMessageBytes {
		closeAll(files)
		return message, nil, fmt.Errorf("a message of %d bytes has %d of its length", size, n)
	}
	body := make([]byte, size)
	if _, err = io.ReadFull(c, body); err == nil {
		err = structs.Wire.Unmarshal(body, &message)
	}
	if err != nil {
		closeAll(files)
		return message, nil, err
	}
	return message, files, nil
}

func closeAll[T io.Closer](all []T) {
	for _, each := range all {
		each.Close()
	}
}

// refusal is a request's failure, after which the connection is still good.
type refusal string

func (r refusal) Error() string { return string(r) }

func isBroken(err error) bool {
	_, isRefusal := errors.AsType[refusal](err)
	return err != nil && !isRefusal
}

func (c *control) call(r request) (reply, error) {
	var files []*os.File
	if r.Set != nil {
		files = r.Set.files
	}
	if err := send(c, &r, files); err != nil {
		return reply{}, err
	}
	_ = c.SetReadDeadline(time.Now().Add(callTimeout)) // on a closed connection, the read fails too
	answer, _, err := receive[reply](c)
	if err == nil && answer.Error != "" {
		err = refusal(answer.Error)
	}
	return answer, err
}
