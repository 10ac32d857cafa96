package sdk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// socketID, socketQuery and socketInfo are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg in sock_diag(7).
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                uint64
}

type socketQuery struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               socketID
}

type socketInfo struct {
	Header     unix.NlMsghdr
	_          [4]byte
	ID         socketID
	_          [12]byte
	UID, Inode uint32
}

// PeerUID returns the user who opened the other end of an IPv4 TCP connection in this
// network namespace. It asks the kernel about that one socket, however many there are.
func PeerUID(c net.Conn) (int, error) {
	own, _ := c.LocalAddr().(*net.TCPAddr)
	peer, _ := c.RemoteAddr().(*net.TCPAddr)
	if own == nil || peer == nil || peer.IP.To4() == nil {
		return 0, fmt.Errorf("find the user of %s: it is not an IPv4 TCP peer", c.RemoteAddr())
	}
	id := socketID{Cookie: math.MaxUint64}
	binary.BigEndian.PutUint16(id.LocalPort[:], uint16(peer.Port))
	binary.BigEndian.PutUint16(id.RemotePort[:], uint16(own.Port))
	copy(id.Local[:], peer.IP.To4())
	copy(id.Remote[:], own.IP.To4())
	info, err := lookUpSocket(id)
	// A closed socket has no inode and may pass for root's. In place of one that
	// is gone, the kernel describes any listener that has its port.
	if err == nil && (info.Inode == 0 || info.ID.RemotePort != id.RemotePort) {
		err = errors.New("it has hung up")
	}
	if err != nil {
		return 0, fmt.Errorf("find the user of %s: %w", peer, err)
	}
	return int(info.UID), nil
}

func lookUpSocket(id socketID) (info socketInfo, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return info, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	query := socketQuery{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: math.MaxUint32, ID: id}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	request, err := binary.Append(nil, binary.NativeEndian, query)
	if err != nil {
		return info, err
	}
	// The kernel has queued its answer by the time this returns.
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return info, os.NewSyscallError("sendto", err)
	}
	reply := make([]byte, binary.Size(info))
	n, err := unix.Read(fd, reply)
	if err != nil {
		return info, os.NewSyscallError("read", err)
	}
	if err := binary.Read(bytes.NewReader(reply[:n]), binary.NativeEndian, &info); err != nil {
		return info, err
	}
	if info.Header.Type == unix.NLMSG_ERROR {
		return info, os.NewSyscallError("sock_diag", unix.Errno(-int32(binary.NativeEndian.Uint32(reply[unix.NLMSG_HDRLEN:]))))
	}
	return info, nil
}
