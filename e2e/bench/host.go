package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	_ "net/http/pprof" // for -profiles
	"net/netip"
	"os"
	"runtime/pprof"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/internal/gctune"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

// hostCommand makes this program one of the servers of simulated nodes. It is an agent's
// server in all but gossip, which one machine cannot speak for thousands of nodes.
const hostCommand = "host"

const serverPort = 8300

func (s subnet) serverAddresses() (addresses []string) {
	for _, host := range s.hosts() {
		addresses = append(addresses, fmt.Sprintf("%s:%d", host, serverPort))
	}
	return addresses
}

func simulatedName(i int) string { return fmt.Sprint("node-", i) }

func memberID(i int) string { return fmt.Sprintf("00000000-0000-0000-0000-%012d", i) }

// hostServer takes the server's place in hosts, its directory, the number of nodes and the subnet.
func hostServer(ctx context.Context, args []string) error {
	i, dir, nodes, at := number(args[0]), args[1], number(args[2]), subnet(number(args[3]))
	address := at.serverAddresses()[i]
	listener, err := connlimit.Listen("tcp", address)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	listener = connlimit.New("agent", connlimit.Connections(), log).Guard(listener)
	client := rpc.NewClient(at.serverAddresses)
	s, err := server.New(server.Config{
		NodeID: memberID(i), Datacenter: "dc1", Listener: listener, Advertise: netip.MustParseAddrPort(address), Dir: dir,
		Expect: len(hosts), Raft: consensus.DefaultTuning, Membership: roll{at, nodes}, Client: client,
		Logger: log,
	})
	if err != nil {
		return err
	}
	gctune.Pace(s.Records)
	client.UseLocal(address, s.Handlers())
	serveProfile()
	go func() { _ = http.ListenAndServe(at.hosts()[i]+":8500", nil) }() // it ends with the process
	return s.Run(ctx)
}

// profilePath begins a CPU profile at a POST, and ends it at a GET. The usual path has to be told the length beforehand.
const profilePath = "/profile"

func serveProfile() {
	var profile bytes.Buffer
	http.HandleFunc("POST "+profilePath, func(w http.ResponseWriter, _ *http.Request) {
		if err := pprof.StartCPUProfile(&profile); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
	http.HandleFunc("GET "+profilePath, func(w http.ResponseWriter, _ *http.Request) {
		pprof.StopCPUProfile()
		_, _ = profile.WriteTo(w) // the caller has gone
	})
}

// roll is a membership that never changes: the servers, and that many nodes.
type roll struct {
	subnet
	nodes int
}

func (r roll) Members() (members []structs.Member) {
	for i := range len(hosts) + r.nodes {
		m := structs.Member{Name: simulatedName(i - len(hosts)), ID: memberID(i), Address: "127.0.0.1", Datacenter: "dc1", Status: structs.MemberAlive}
		if i < len(hosts) {
			m.Name, m.Address = fmt.Sprint("s", i), r.hosts()[i]
			m.Server = &structs.ServerInfo{Port: serverPort, Format: fsm.FormatVersion, Expect: len(hosts)}
		}
		members = append(members, m)
	}
	return members
}

func (roll) Changed() <-chan struct{} { return nil }
func (roll) ForceLeave(string) error  { return nil }
func (roll) AnnounceLead() error      { return nil }
