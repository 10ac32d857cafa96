package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/serf/coordinate"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

var _ = declare(
	route{"GET /v1/agent/members?filter&wan&segment", onAnyNode, agentMembers},
	route{"PUT /v1/agent/join/{address...}?wan", onAgent(acl.Write), agentJoin},
	route{"PUT /v1/agent/leave", onAgent(acl.Write), agentLeave},
	route{"PUT /v1/agent/reload", onAgent(acl.Write), agentReload},
	route{"PUT /v1/agent/force-leave/{node...}?prune&wan", onCluster(acl.Write), agentForceLeave},
)

// refuseWAN is for the routes that Consul also has for its pool of datacenters.
func (c *call) refuseWAN() {
	if c.boolean("wan") {
		c.refuse("muster serves one datacenter, and has no WAN pool; leave ?wan out")
	}
}

func agentMembers(c *call) error {
	c.refuseWAN()
	c.oneOf("segment", "_all")
	keep := filterOf[serf.Member](c)
	rights, err := c.rights()
	if err := cmp.Or(c.err, err); err != nil {
		return err
	}
	members, err := keep.Select(slices.DeleteFunc(c.Pool.Details(), func(m serf.Member) bool { return !rights.Allows(acl.Node, m.Name, acl.Read) }))
	if err != nil {
		return err
	}
	return answer(c, members)
}

func agentJoin(c *call) error {
	address := c.required("address")
	if c.refuseWAN(); c.err != nil {
		return c.err
	}
	err := c.Pool.Join(address)
	if _, refused := errors.AsType[*gossip.Refusal](err); refused {
		return structs.Errorf(structs.Conflict, "%v", err)
	}
	return err
}

func agentLeave(c *call) error { return c.Leave(c.ctx) }

// agentForceLeave tells gossip first, so that it has an effect even while there is no leader.
func agentForceLeave(c *call) error {
	node, prune := c.required("node"), c.boolean("prune")
	if c.refuseWAN(); c.err != nil {
		return c.err
	}
	if err := c.Pool.ForceLeave(node); err != nil {
		return err
	}
	if _, err := rpc.ForgetMember.Call(c.ctx, c.Client, &structs.Named{Name: node}); err != nil || !prune {
		return err
	}
	return c.Pool.Prune(node)
}

// agentReload has no body unless there is something to say, as Consul's never has one.
func agentReload(c *call) error {
	needRestart, err := c.Reload(c.ctx)
	if len(needRestart) == 0 {
		return err
	}
	return answer(c, struct{ NeedRestart []string }{needRestart})
}

var _ = declare(route{"GET /v1/agent/self", onAgent(acl.Read), agentSelf})

const (
	// consulVersion is the release whose API is served. Clients such as Nomad go by it.
	consulVersion = "1.22.0"
	// statusTimeout keeps the route quick while the agent's own server is stuck.
	statusTimeout = time.Second
)

type selfView struct {
	Config      selfConfig
	DebugConfig debugConfig
	Coord       *coordinate.Coordinate
	Member      serf.Member
	Stats       map[string]map[string]string
	Meta        map[string]string
}

type selfConfig struct {
	Datacenter, PrimaryDatacenter, NodeName, NodeID string
	Server                                          bool
	Version, Revision, MusterVersion                string
}

// debugConfig has those of Consul's settings that clients read. It holds no secret.
type debugConfig struct {
	Datacenter, PrimaryDatacenter, NodeName, NodeID, Version string
	ServerMode, DevMode, ACLsEnabled, ConnectEnabled         bool
	BootstrapExpect                                          int
	ACLDefaultPolicy, DataDir, DNSDomain, DNSAltDomain       string
	BindAddr, AdvertiseAddrLAN                               netip.Addr
	ClientAddrs                                              []netip.Addr
	HTTPAddrs, HTTPSAddrs, GRPCAddrs, DNSAddrs               []string
	DNSRecursors, RetryJoinLAN                               []string
	HTTPPort, HTTPSPort, GRPCPort, GRPCTLSPort, DNSPort      int
	SerfPortLAN, SerfPortWAN, ServerPort                     int
}

func agentSelf(c *call) error {
	a := c.Agent
	return answer(c, selfView{
		Config: selfConfig{
			Datacenter: a.Datacenter, PrimaryDatacenter: a.Datacenter, NodeName: a.NodeName, NodeID: c.NodeID, Server: a.Server,
			Version: consulVersion, MusterVersion: structs.Version,
		},
		DebugConfig: c.debugConfig(), Coord: c.Pool.Coordinate(), Member: c.Pool.Self(), Stats: c.stats(), Meta: c.Local.NodeMeta(),
	})
}

func (c *call) debugConfig() debugConfig {
	a, https, policy := c.Agent, -1, "allow"
	if a.Keyed() {
		https, policy = a.Ports.HTTPS, "deny"
	}
	urls := func(network string, addresses []netip.Addr, port int) []string {
		if port < 0 {
			return []string{}
		}
		return each(addresses, func(ip netip.Addr) string { return network + "://" + netip.AddrPortFrom(ip, uint16(port)).String() })
	}
	return debugConfig{
		Datacenter: a.Datacenter, PrimaryDatacenter: a.Datacenter, NodeName: a.NodeName, NodeID: c.NodeID, Version: consulVersion,
		ServerMode: a.Server, DevMode: a.Dev, ACLsEnabled: a.Keyed(), ConnectEnabled: true, BootstrapExpect: a.BootstrapExpect, ACLDefaultPolicy: policy,
		DataDir: a.DataDir, DNSDomain: a.Domain + ".", DNSAltDomain: a.DNS.AltDomain, DNSRecursors: orEmpty(a.DNS.Recursors),
		BindAddr: a.Bind, AdvertiseAddrLAN: a.Advertise, ClientAddrs: a.Client, RetryJoinLAN: orEmpty(a.RetryJoin),
		HTTPAddrs: urls("tcp", a.Addresses.HTTP, a.Ports.HTTP), HTTPSAddrs: urls("tcp", a.Addresses.HTTPS, https),
		GRPCAddrs: urls("tcp", a.Addresses.GRPC, a.Ports.GRPC),
		DNSAddrs:  slices.Concat(urls("tcp", a.Addresses.DNS, a.Ports.DNS), urls("udp", a.Addresses.DNS, a.Ports.DNS)),
		HTTPPort:  a.Ports.HTTP, HTTPSPort: https, GRPCPort: a.Ports.GRPC, GRPCTLSPort: https, DNSPort: a.Ports.DNS,
		SerfPortLAN: a.Ports.Gossip, SerfPortWAN: -1, ServerPort: a.Ports.Server,
	}
}

// stats asks no other machine, so that it answers in an outage.
func (c *call) stats() map[string]map[string]string {
	all := acl.Unlimited(structs.AdminID, structs.AdminUser)
	stats := map[string]map[string]string{
		"agent":  {"services": strconv.Itoa(len(c.Local.Services(all))), "checks": strconv.Itoa(len(c.Local.Checks(all)))},
		"build":  {"version": consulVersion, "revision": "", "prerelease": "", "muster_version": structs.Version},
		"consul": {"acl": "disabled", "server": strconv.FormatBool(c.Agent.Server), "known_servers": strconv.Itoa(len(c.Pool.Servers()))},
		"runtime": {
			"os": runtime.GOOS, "arch": runtime.GOARCH, "version": runtime.Version(), "goroutines": strconv.Itoa(runtime.NumGoroutine()),
			"cpu_count": strconv.Itoa(runtime.NumCPU()), "max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)),
		},
		"serf_lan": c.Pool.Stats(),
	}
	if c.Agent.Keyed() {
		stats["consul"]["acl"] = "enabled"
	}
	if c.Agent.Server {
		c.addRaftStats(stats)
	}
	return stats
}

func (c *call) addRaftStats(stats map[string]map[string]string) {
	ctx, cancel := context.WithTimeout(rpc.WithCredential(c.ctx, rpc.Credential{Loopback: true}), statusTimeout)
	defer cancel()
	self := netip.AddrPortFrom(c.Agent.Advertise, uint16(c.Agent.Ports.Server)).String()
	status, err := rpc.ServerStatus.CallAt(ctx, c.Client, self, &structs.None{})
	consul := stats["consul"]
	consul["leader"], consul["leader_addr"] = strconv.FormatBool(status.Leader == self), status.Leader
	consul["bootstrap"], consul["known_datacenters"] = strconv.FormatBool(c.Agent.BootstrapExpect == 1), "1"
	if err != nil {
		return // the rest is still worth having
	}
	others := slices.DeleteFunc(status.Peers, func(p structs.Peer) bool { return !p.Voter || p.ID == c.NodeID })
	raft := map[string]string{
		"state": "Follower", "term": strconv.FormatUint(status.Term, 10), "last_log_index": strconv.FormatUint(status.LastIndex, 10),
		"num_peers": strconv.Itoa(len(others)), "last_contact": status.LastContact.Std().String(), "protocol_version": "3",
	}
	if status.Leader == self {
		raft["state"], raft["last_contact"] = "Leader", "0"
	} else if status.LastContact < 0 {
		raft["last_contact"] = "never"
	}
	stats["raft"] = raft
}
