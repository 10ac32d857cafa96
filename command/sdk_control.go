package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/structs"
)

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
