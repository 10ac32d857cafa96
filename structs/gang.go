package structs

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
)

// MaxGang bounds the ranks of a gang, which are placed in one command and each told of all the others.
const MaxGang = 1024

// GangPort names the port that each rank is given, to be found at by the others.
const GangPort = "gang"

// Gang records where the ranks of a job's latest placement are.
type Gang struct {
	Application string `codec:"application"`
	// Peers has each rank's address and GangPort, in order, with commas between.
	Peers string `codec:"peers"`
	RaftIndex
}

// leasedPorts adds a gang's port to those that the template declares.
func (t *Template) leasedPorts() []Port {
	if !t.Gang || slices.ContainsFunc(t.Ports, func(p Port) bool { return p.Name == GangPort }) {
		return t.Ports
	}
	return append(slices.Clip(t.Ports), Port{Name: GangPort, Protocol: "tcp"})
}

// rankVariables are those of a rank that lack muster's prefix.
var rankVariables = []string{"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", EnvCUDADevices}

func (t *Template) validateRankVariables() error {
	for _, name := range rankVariables {
		if setting := t.settingOf(name); t.Gang && setting != "" {
			return FieldPath{setting}.Refuse("muster sets %s for each rank of a gang; remove it, or pick another name", name)
		}
	}
	return nil
}

// addRankVariables sets muster's own, and those that PyTorch reads.
func addRankVariables(vars map[string]string, c Identity) {
	first, _, _ := strings.Cut(c.Peers, ",")
	host, port, _ := net.SplitHostPort(first) // there is none while a template is checked
	count := strconv.Itoa(strings.Count(c.Peers, ",") + 1)
	maps.Copy(vars, map[string]string{
		"MUSTER_COUNT": count, "MUSTER_PEERS": c.Peers,
		"RANK": strconv.Itoa(c.Index), "LOCAL_RANK": "0", "WORLD_SIZE": count, "MASTER_ADDR": host, "MASTER_PORT": port,
	})
}

func (s *Spec) validateGang() error {
	switch at := (FieldPath{"gang"}); {
	case !s.Template.Gang:
	case s.Kind != Job:
		return at.Refuse("only a job takes gang; remove it, or make this a job")
	case *s.Count > MaxGang:
		return FieldPath{"count"}.Refuse("a gang has at most %d ranks, not %d; give each rank more to do", MaxGang, *s.Count)
	case s.Parallelism != 0:
		return FieldPath{"parallelism"}.Refuse("all the ranks of a gang run at once; remove one of the two")
	case len(s.Template.Volumes) > 0:
		return at.Refuse("a gang may start again on other nodes, so it takes no volume; keep checkpoints on a mount that the nodes share")
	case len(s.Template.Upstreams) > 0:
		return at.Refuse("an upstream needs a private network, which would close the ports on which ranks call each other; remove it, and call a port without allow at NAME.service.consul")
	case s.Template.HasPrivateNetwork():
		return at.Refuse("ranks call each other on ports of their own choosing, which a private network would close; use the machine's network")
	}
	return nil
}
