package sdk

import (
	"errors"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyUsers(t *testing.T) {
	for uid, want := range map[int]string{os.Getuid(): "200 {", os.Getuid() + 1: "no answer"} {
		f := serve(t, testGame("loaded"), Options{Admit: OnlyUsers(func(caller int) bool { return caller == uid })})
		expectIn(t, f.call(carrierHTTP, "GET /gameserver", nil), want)
	}
}

func TestPeerUID(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	// gRPC's C core reaches an IPv4 address from an IPv6 socket.
	for family, address := range map[int]unix.Sockaddr{
		unix.AF_INET:  &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}},
		unix.AF_INET6: &unix.SockaddrInet6{Port: port, Addr: [16]byte(net.IPv4(127, 0, 0, 1))},
	} {
		peer, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if errors.Is(err, unix.EAFNOSUPPORT) {
			continue
		}
		must(t, err)
		must(t, unix.Connect(peer, address))
		conn, err := listener.Accept()
		must(t, err)
		defer conn.Close()
		want := os.Getuid()
		if unix.Fchown(peer, 4321, -1) == nil { // root can tell the peer's end from ours
			want = 4321
		}
		uid, err := PeerUID(conn)
		must(t, err)
		expect(t, uid, want)

		must(t, unix.Close(peer))
		if uid, err := PeerUID(conn); err == nil {
			t.Errorf("a peer that has hung up passes for uid %d", uid)
		}
	}
}
