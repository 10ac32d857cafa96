package e2e

import (
	"cmp"
	"regexp"
	"slices"
	"testing"
)

// localSDK is a run of `muster sdk local` on free ports.
type localSDK struct {
	*process
	// env is what a game needs to find it.
	env         []string
	controlPort string
}

func startLocalSDK(t *testing.T, flags ...string) *localSDK {
	t.Helper()
	s := &localSDK{process: invocation{}.start(t, slices.Concat([]string{
		"sdk", "local", "-carrier-grpc-port=0", "-carrier-http-port=0", "-agones-grpc-port=0", "-agones-http-port=0", "-control-port=0",
	}, flags)...)}
	s.awaitOutput("Ctrl-C")
	s.env = regexp.MustCompile(`\w+_PORT=\d+`).FindAllString(s.output(), -1)
	s.controlPort = regexp.MustCompile(`on port (\d+)`).FindStringSubmatch(s.output())[1]
	return s
}

func (s *localSDK) awaitOutput(parts ...string) {
	s.t.Helper()
	eventually(s.t, "sdk local", func() error {
		if s.exited() {
			s.t.Fatal(s.wait())
		}
		return contains(s.output(), parts...)
	})
}

// order runs `muster sdk` with these arguments, and expects it to succeed.
func (s *localSDK) order(args ...string) string {
	s.t.Helper()
	return invocation{}.ok(s.t, slices.Concat([]string{"sdk"}, args, []string{"-control-port", s.controlPort})...)
}

func (s *localSDK) refuses(order string) string {
	s.t.Helper()
	return invocation{}.fails(s.t, "sdk", order, "-control-port", s.controlPort)
}

func TestSDKLocalPlaysTheCluster(t *testing.T) {
	t.Parallel()
	sdk := startLocalSDK(t, "-readiness-gates=", "-port", "game=7001", "-port", "voice=7002-7005/tcp")
	must(t, contains(sdk.refuses("release"), "no claim to end"))
	must(t, equal(sdk.order("claim", "-label", "map=dust"), "game 127.0.0.1:7001\nvoice 127.0.0.1:7002\n"))
	must(t, contains(sdk.refuses("claim"), "the only one is allocated"))
	sdk.order("drain")
	must(t, contains(sdk.output(), `label map = "dust"`, "is allocated, and draining"))
	must(t, equal(contains(sdk.output(), "SIGTERM") == nil, false))
	sdk.order("release")
	must(t, contains(sdk.output(), "would now send SIGTERM"))
	sdk.order("reset")
	must(t, contains(sdk.order("claim", "-json"), `"labels":{"agones.dev/fleet":"local"}`))
	r := sdk.interrupt()
	must(t, cmp.Or(equal(r.Code, 0), equal(r.Stderr, "")))
}

func TestSDKLocalOnItsUsualPorts(t *testing.T) {
	t.Parallel()
	address := loopbackAddress()
	sdk := &localSDK{process: invocation{}.start(t, "sdk", "local", "-bind", address)}
	sdk.awaitOutput("CARRIER_SDK_GRPC_PORT=9020", "CARRIER_SDK_HTTP_PORT=9021", "AGONES_SDK_GRPC_PORT=9357", "AGONES_SDK_HTTP_PORT=9358", "Ctrl-C")
	must(t, contains(invocation{}.fails(t, "sdk", "claim", "-bind", address), "not ready until"))
	must(t, fetch(t.Context(), "POST", "http://"+address+":9358/ready", "{}", nil).decode(new(struct{})))
	must(t, equal(invocation{}.ok(t, "sdk", "claim", "-bind", address), "game 127.0.0.1:7777\n"))
	must(t, contains(invocation{}.fails(t, "sdk", "local", "-bind", address), address+":9020", "in use", "give another"))
	sdk.interrupt()
	must(t, contains(invocation{}.fails(t, "sdk", "drain", "-bind", address), "start `muster sdk local`"))
	for flag, want := range map[string]string{
		"-list=players=1001": "outside 0 to 1000", "-counter=rooms": "NAME=CAPACITY", "-counter=rooms=x": "whole number", "-port=game=9-3": "is not a port",
	} {
		must(t, contains(invocation{}.fails(t, "sdk", "local", "-bind", address, flag), want))
	}
}
