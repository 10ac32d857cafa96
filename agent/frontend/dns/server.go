// Package dns answers DNS queries from the catalog, under Consul's names, and
// passes other queries to recursors.
//
// Each answer is checked with the leader first, or without one with any server. While none answers,
// names that
// were resolved before are served as they last stood.
package dns

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// maxQueries bounds the queries in progress. Those that wait for a server or a
	// recursor have lower bounds of their own, so that they cannot crowd out the rest.
	maxQueries     = 8192
	maxConnections = 1024
	// writeTimeout is how long a TCP client has to take a reply.
	writeTimeout = 5 * time.Second
)

// Config is what the DNS server needs from its agent.
type Config struct {
	// Domain is the zone that is served, "consul" if empty.
	Domain     string
	Datacenter string
	Client     *rpc.Client
	Logger     *slog.Logger
	Settings   Settings
}

// Server answers DNS queries.
type Server struct {
	domain     string
	datacenter string
	log        *slog.Logger
	catalog    *catalog
	settings   atomic.Pointer[Settings]

	queries    *semaphore.Weighted
	recursions *semaphore.Weighted
}

// New returns a server, which does nothing until Serve is called.
func New(cfg Config) *Server {
	s := &Server{
		domain:     dns.CanonicalName(cmp.Or(cfg.Domain, "consul")),
		datacenter: structs.Fold(cfg.Datacenter),
		log:        cfg.Logger,
		catalog:    newCatalog(cfg.Client),
		queries:    semaphore.NewWeighted(maxQueries),
		recursions: semaphore.NewWeighted(maxRecursions),
	}
	s.Reload(cfg.Settings)
	return s
}

// Reload applies settings to the queries that follow. They should have passed Validate.
func (s *Server) Reload(settings Settings) { s.settings.Store(settings.withDefaults()) }

// Serve answers queries until ctx ends or a socket fails, and closes both sockets.
// It may be called for several pairs.
func (s *Server) Serve(ctx context.Context, udp net.PacketConn, tcp net.Listener) error {
	defer udp.Close()
	defer tcp.Close()
	group, ctx := errgroup.WithContext(ctx)
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, req *dns.Msg) { s.handle(ctx, w, req) })
	group.Go(func() error {
		return run(ctx, &dns.Server{PacketConn: udp, Handler: handler, UDPSize: dns.DefaultMsgSize})
	})
	group.Go(func() error {
		return run(ctx, &dns.Server{Listener: listener{connlimit.New("dns", maxConnections, s.log).Guard(tcp)}, Handler: handler})
	})
	return group.Wait()
}

func run(ctx context.Context, server *dns.Server) error {
	keepRunning := func() bool { return false }
	// Shutdown fails only before the start, and would then be lost.
	server.NotifyStartedFunc = func() { keepRunning = context.AfterFunc(ctx, func() { _ = server.Shutdown() }) }
	err := server.ActivateAndServe()
	if keepRunning(); err != nil {
		return fmt.Errorf("serve DNS: %w", err)
	}
	return nil
}

func (s *Server) handle(ctx context.Context, w dns.ResponseWriter, req *dns.Msg) {
	conn := connlimit.Of(w.LocalAddr())
	conn.BeginCall()
	defer conn.EndCall()
	q := &query{Server: s, Settings: s.settings.Load(), request: req, network: w.LocalAddr().Network()}
	var reply *dns.Msg
	if s.queries.TryAcquire(1) {
		defer s.queries.Release(1)
		reply = q.answer(rpc.WithCredential(ctx, rpc.Credential{Token: q.Token, Loopback: rpc.IsLoopback(w.RemoteAddr().String())}))
	} else {
		reply = q.reply(failure(structs.Errorf(structs.Overloaded, "%d queries are in progress", maxQueries)))
	}
	if err := w.WriteMsg(reply); err != nil {
		s.log.Debug("DNS reply was not sent", "client", w.RemoteAddr(), "error", err)
		w.Close()
	}
}

// listener bounds each write, which the library does not. A client that stopped
// reading would otherwise keep its connection, and hold up a shutdown, for ever.
type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn{c}, nil
}

type conn struct{ net.Conn }

func (c conn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// maxRecursions bounds the sockets that are open to recursors.
const maxRecursions = 1024

// forward returns a recursor's reply to the request.
func (q *query) forward(ctx context.Context) (*dns.Msg, error) {
	request := q.request.Copy()
	request.Id = dns.Id() // the client's own may be easy to guess
	reply, err := q.recurse(ctx, request)
	if err != nil {
		return nil, err
	}
	reply.Id = q.request.Id
	reply.Truncate(q.maxBytes())
	reply.Compress = reply.Compress || !q.DisableCompression
	return reply, nil
}

// recurse asks one recursor after another, until one says that the name exists or that it does not.
func (q *query) recurse(ctx context.Context, request *dns.Msg) (*dns.Msg, error) {
	if !q.recursions.TryAcquire(1) {
		return nil, structs.Errorf(structs.Overloaded, "%d queries are waiting for a recursor", maxRecursions)
	}
	defer q.recursions.Release(1)
	recursors := slices.Clone(q.Recursors)
	if q.ShuffleRecursors {
		shuffle(recursors)
	}
	failed := structs.Errorf(structs.NotFound, "the name is not in %s, and no recursors are set", q.domain)
	for _, recursor := range recursors {
		switch reply, err := q.exchange(ctx, recursor, request); {
		case err != nil:
			failed = fmt.Errorf("recursor %s: %w", recursor, err)
		case reply.Rcode == dns.RcodeSuccess, reply.Rcode == dns.RcodeNameError:
			return reply, nil
		default:
			failed = fmt.Errorf("recursor %s answered %s", recursor, dns.RcodeToString[reply.Rcode])
		}
	}
	return nil, failed
}

func (q *query) exchange(ctx context.Context, recursor string, request *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: q.network, Timeout: q.RecursorTimeout}
	conn, err := client.DialContext(ctx, recursor)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })() // the library heeds only a context's deadline
	reply, _, err := client.ExchangeWithConnContext(ctx, request, conn)
	return reply, err
}
