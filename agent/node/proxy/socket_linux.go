package proxy

import "net"

func newSocket(conn *net.TCPConn) net.Conn { return conn }
