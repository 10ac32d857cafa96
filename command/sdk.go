package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "sdk local", summary: "Serve Carrier's and Agones' SDKs to one game, with no cluster", setup: sdkLocal,
		examples: []string{"muster sdk local -readiness-gates loaded -port game=7777"},
	},
)

func sdkLocal(in *invocation) action {
	options, controlPort := sdk.Options{Ports: sdk.UsualPorts}, 0
	in.controlFlags(&options.Address, &controlPort)
	in.flags.IntVar(&options.Ports.CarrierGRPC, "carrier-grpc-port", options.Ports.CarrierGRPC, "the `port` of Carrier's SDK by gRPC; 0 takes a free one")
	in.flags.IntVar(&options.Ports.CarrierHTTP, "carrier-http-port", options.Ports.CarrierHTTP, "the `port` of Carrier's SDK by HTTP")
	in.flags.IntVar(&options.Ports.AgonesGRPC, "agones-grpc-port", options.Ports.AgonesGRPC, "the `port` of Agones' SDK by gRPC")
	in.flags.IntVar(&options.Ports.AgonesHTTP, "agones-http-port", options.Ports.AgonesHTTP, "the `port` of Agones' SDK by HTTP")
	game := in.gameFlags()
	return in.parse(0, 0, func() error {
		if !options.Address.IsLoopback() {
			in.warn("the SDKs have no credentials, so whoever can reach %s can call them", options.Address)
		}
		if len(game.Ports) == 0 {
			game.Ports = []structs.GamePort{{Name: "game", Protocol: "udp", Number: 7777}}
		}
		in.catchInterrupt()
		local, err := sdk.OpenLocal(*game, options, controlPort, slog.New(slog.NewTextHandler(in.stderr, nil)), func(line string) {
			in.say("%s %s", time.Now().Format(time.TimeOnly), line)
		})
		if structs.CodeOf(err) == structs.Internal {
			return fmt.Errorf("%w\nstop whatever has the port, or give another; -help lists the flags", err)
		} else if err != nil {
			return err
		}
		defer local.Close()
		in.say("Serving both SDKs on %s. A game finds them by:", options.Address)
		env := local.Ports.Env()
		for _, name := range slices.Sorted(maps.Keys(env)) {
			in.say("  %s=%s", name, env[name])
		}
		in.say("`muster sdk claim`, `release`, `drain` and `reset` play the cluster, on port %d. Ctrl-C stops.", local.ControlPort)
		<-in.ctx.Done()
		return nil
	})
}

// gameFlags declares the flags that stand for a fleet's settings.
func (in *invocation) gameFlags() *structs.GameServer {
	g := &structs.GameServer{Identity: structs.Identity{
		ID: "local", Application: "local", Revision: 1, Node: "localhost", Address: "127.0.0.1", ReadinessGates: []string{structs.ConditionReady},
	}}
	g.Counters, g.Lists = map[string]structs.GameCounter{}, map[string]structs.GameList{}
	gates := func(into *[]string) func(string) error {
		return func(names string) error {
			*into = strings.FieldsFunc(names, func(r rune) bool { return r == ',' || r == ' ' })
			return nil
		}
	}
	in.flags.StringVar(&g.Identity.Application, "fleet", g.Identity.Application, "the `name` of the game's fleet")
	in.flags.Func("readiness-gates", "the `conditions`, with commas between, that make it ready in place of Agones' Ready", gates(&g.Identity.ReadinessGates))
	in.flags.Func("deletable-gates", "the `conditions`, with commas between, that finish it", gates(&g.Identity.DeletableGates))
	in.metadataFlags(&g.GameData)
	in.flags.BoolFunc("health", "mark the game unhealthy after 15s without a heartbeat, as a cluster does", func(text string) error {
		on, err := strconv.ParseBool(text)
		if g.Heartbeat = (structs.Heartbeat{}); on {
			g.Heartbeat = structs.DefaultHeartbeat
		}
		return err
	})
	in.pairFlag("counter", "NAME=CAPACITY", "declare a counter", func(name, text string) error {
		capacity, err := parseCapacity(text)
		g.Counters[name] = structs.GameCounter{Capacity: capacity}
		return err
	})
	in.pairFlag("list", "NAME=CAPACITY", "declare a list", func(name, text string) error {
		capacity, err := parseCapacity(text)
		g.Lists[name] = structs.GameList{Capacity: capacity}
		return err
	})
	in.pairFlag("port", "NAME=NUMBER[-LAST][/tcp]", "tell the game of a port, in place of game=7777", func(name, text string) error {
		port, err := parseGamePort(name, text)
		g.Ports = append(g.Ports, port)
		return err
	})
	return g
}

func parseCapacity(text string) (int64, error) {
	capacity, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the capacity %q is not a whole number", text)
	}
	return capacity, nil
}

func parseGamePort(name, text string) (structs.GamePort, error) {
	numbers, protocol, hasProtocol := strings.Cut(strings.ToLower(text), "/")
	if !hasProtocol {
		protocol = "udp"
	}
	firstText, lastText, isRange := strings.Cut(numbers, "-")
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	if firstErr != nil || first == 0 || isRange && (lastErr != nil || last < first) || protocol != "udp" && protocol != "tcp" {
		return structs.GamePort{}, fmt.Errorf("%q is not a port, such as 7777, 8080/tcp or 7000-7009/udp", text)
	}
	return structs.GamePort{Name: name, Protocol: protocol, Number: int(first), Last: int(last)}, nil
}

func (in *invocation) controlFlags(address *netip.Addr, port *int) {
	in.flags.TextVar(address, "bind", netip.AddrFrom4([4]byte{127, 0, 0, 1}), "the `address` on which sdk local listens")
	in.flags.IntVar(port, "control-port", sdk.UsualControlPort, "the `port` on which sdk local takes claims and drains")
}

func (in *invocation) metadataFlags(data *structs.GameData) {
	for name, set := range map[string]func(key, value string){"label": data.SetLabel, "annotation": data.SetAnnotation} {
		in.pairFlag(name, "KEY=VALUE", "set this "+name, func(key, value string) error {
			set(key, value)
			return nil
		})
	}
}

// pairFlag declares a flag that may be repeated, and whose value has a name before "=".
func (in *invocation) pairFlag(name, form, usage string, take func(key, value string) error) {
	in.flags.Func(name, fmt.Sprintf("%s, as `%s`; may be repeated", usage, form), func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return fmt.Errorf("write it as %s", form)
		}
		return take(key, value)
	})
}

var _ = declare(sectionWork,
	command{
		name: "sdk claim", summary: "Claim the local game server, and print where players reach it", setup: sdkClaim,
		examples: []string{"muster sdk claim -label map=dust"},
	},
	command{name: "sdk release", summary: "End the local game server's claim, which drains it", setup: sdkOrder("/release")},
	command{name: "sdk drain", summary: "Drain the local game server, as a scale-down or a rollout does", setup: sdkOrder("/drain")},
	command{name: "sdk reset", summary: "Make the local game server fresh, for the game's next run", setup: sdkOrder("/reset")},
)

const (
	controlTimeout  = 30 * time.Second
	maxControlReply = 1 << 20
)

func sdkClaim(in *invocation) action {
	var patch structs.GameData
	in.metadataFlags(&patch)
	asJSON := in.flags.Bool("json", false, "print the reply of Agones' allocation service")
	return in.withControl(func(control string) error {
		request, err := protojson.Marshal(&agonesalloc.AllocationRequest{Metadata: &agonesalloc.MetaPatch{Labels: patch.Labels, Annotations: patch.Annotations}})
		if err != nil {
			return err
		}
		body, err := postToControl(control, "/gameserverallocation", request)
		if err != nil {
			return err
		}
		if *asJSON {
			in.say("%s", body)
			return nil
		}
		var reply agonesalloc.AllocationResponse
		if err := protojson.Unmarshal(body, &reply); err != nil {
			return fmt.Errorf("read the reply from %s: %w", control, err)
		}
		for _, port := range reply.Ports {
			in.say("%s %s", port.Name, net.JoinHostPort(reply.Address, strconv.Itoa(int(port.Port))))
		}
		return nil
	})
}

func sdkOrder(path string) func(*invocation) action {
	return func(in *invocation) action {
		return in.withControl(func(control string) error {
			_, err := postToControl(control, path, nil)
			return err
		})
	}
}

// withControl is parse for a command that calls `sdk local`.
func (in *invocation) withControl(run func(address string) error) action {
	var (
		address netip.Addr
		port    int
	)
	in.controlFlags(&address, &port)
	return in.parse(0, 0, func() error { return run(net.JoinHostPort(address.String(), strconv.Itoa(port))) })
}

func postToControl(control, path string, request []byte) ([]byte, error) {
	client := http.Client{Timeout: controlTimeout}
	response, err := client.Post("http://"+control+path, "application/json", bytes.NewReader(request))
	if err != nil {
		return nil, fmt.Errorf("%w; start `muster sdk local`, or give its -bind and -control-port", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxControlReply))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	var refusal struct{ Message string }
	if json.Unmarshal(body, &refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("%s answers %s, so it is not the control port of `muster sdk local`", control, response.Status)
	}
	return nil, errors.New(refusal.Message)
}
