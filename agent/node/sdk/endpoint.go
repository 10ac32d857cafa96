package sdk

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/muster-cluster/muster/internal/grpclimit"
)

// Ports are an endpoint's TCP ports. If the two for gRPC are equal, one listener serves both SDKs.
type Ports struct {
	CarrierGRPC int `codec:"carrier_grpc"`
	CarrierHTTP int `codec:"carrier_http"`
	AgonesGRPC  int `codec:"agones_grpc"`
	AgonesHTTP  int `codec:"agones_http"`
}

// UsualPorts are where the SDKs' clients call if their environment names no other.
var UsualPorts = Ports{CarrierGRPC: 9020, CarrierHTTP: 9021, AgonesGRPC: 9357, AgonesHTTP: 9358}

// Env returns the variables by which the SDKs' clients find the ports.
func (p Ports) Env() map[string]string {
	return map[string]string{
		"CARRIER_SDK_GRPC_PORT": strconv.Itoa(p.CarrierGRPC), "CARRIER_SDK_HTTP_PORT": strconv.Itoa(p.CarrierHTTP),
		"AGONES_SDK_GRPC_PORT": strconv.Itoa(p.AgonesGRPC), "AGONES_SDK_HTTP_PORT": strconv.Itoa(p.AgonesHTTP),
	}
}

// Options say where an endpoint listens, and to whom. The zero value takes three
// free ports on 127.0.0.1, and admits anybody.
type Options struct {
	Address netip.Addr
	Ports   Ports
	// Admit may refuse a connection before anything is read from it. See OnlyUsers.
	Admit func(net.Conn) error
}

// Endpoint is one game's listeners. At rest, it costs a socket and a goroutine for each.
type Endpoint struct {
	// Ports are those that were bound.
	Ports Ports

	server    *Server
	game      Game
	admit     func(net.Conn) error
	address   netip.Addr
	calls     *grpclimit.Budget
	listeners []net.Listener
	serving   sync.WaitGroup
	// firstRefusal keeps a client that retries from filling the log.
	firstRefusal sync.Once

	mu sync.Mutex
	// conns is nil once the endpoint is closed.
	conns map[*conn]struct{}
}

// Open binds the ports, and serves game on them until the endpoint is closed.
func (s *Server) Open(game Game, options Options) (*Endpoint, error) {
	e := &Endpoint{
		Ports: options.Ports, server: s, game: game, admit: options.Admit, conns: map[*conn]struct{}{}, calls: grpclimit.NewBudget(roomForCalls),
		address: cmp.Or(options.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1})),
	}
	err := errors.Join(
		e.listen("Carrier's gRPC", &e.Ports.CarrierGRPC, s.grpc.Serve),
		e.listen("Carrier's HTTP", &e.Ports.CarrierHTTP, s.carrierHTTP.Serve),
		e.listen("Agones' HTTP", &e.Ports.AgonesHTTP, s.agonesHTTP.Serve),
	)
	if options.Ports.AgonesGRPC == options.Ports.CarrierGRPC {
		e.Ports.AgonesGRPC = e.Ports.CarrierGRPC
	} else {
		err = errors.Join(err, e.listen("Agones' gRPC", &e.Ports.AgonesGRPC, s.grpc.Serve))
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// listen leaves in port the number that it bound.
func (e *Endpoint) listen(what string, port *int, serve func(net.Listener) error) error {
	bound, err := net.Listen("tcp", net.JoinHostPort(e.address.String(), strconv.Itoa(*port)))
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	*port = bound.Addr().(*net.TCPAddr).Port
	e.listeners = append(e.listeners, bound)
	e.serving.Go(func() {
		if err := serve(listener{Listener: bound, endpoint: e}); !errors.Is(err, net.ErrClosed) {
			e.server.log.Error("an SDK port stopped serving", "address", bound.Addr(), "error", err)
		}
	})
	return nil
}

// Close frees the ports and ends every connection. It leaves other endpoints alone.
func (e *Endpoint) Close() {
	for _, l := range e.listeners {
		l.Close()
	}
	e.mu.Lock()
	conns := e.conns
	e.conns = nil
	e.mu.Unlock()
	for c := range conns {
		c.Close()
	}
	e.serving.Wait()
}
