package harness

import (
	"regexp"
	"slices"
	"testing"
)

// LocalSDK is a run of `muster sdk local` on free ports.
type LocalSDK struct {
	*Process
	// Env is what a game needs to find it.
	Env         []string
	controlPort string
}

func StartLocalSDK(t *testing.T, flags ...string) *LocalSDK {
	t.Helper()
	s := &LocalSDK{Process: Invocation{}.Start(t, slices.Concat([]string{
		"sdk", "local", "-carrier-grpc-port=0", "-carrier-http-port=0", "-agones-grpc-port=0", "-agones-http-port=0", "-control-port=0",
	}, flags)...)}
	s.AwaitOutput("Ctrl-C")
	s.Env = regexp.MustCompile(`\w+_PORT=\d+`).FindAllString(s.Output(), -1)
	s.controlPort = regexp.MustCompile(`on port (\d+)`).FindStringSubmatch(s.Output())[1]
	return s
}

func (s *LocalSDK) AwaitOutput(parts ...string) {
	s.T.Helper()
	Eventually(s.T, "sdk local", func() error {
		if s.Exited() {
			s.T.Fatal(s.Wait())
		}
		return Contains(s.Output(), parts...)
	})
}

// Order runs `muster sdk` with these arguments, and expects it to succeed.
func (s *LocalSDK) Order(args ...string) string {
	s.T.Helper()
	return Invocation{}.OK(s.T, slices.Concat([]string{"sdk"}, args, []string{"-control-port", s.controlPort})...)
}

func (s *LocalSDK) Refuses(order string) string {
	s.T.Helper()
	return Invocation{}.Fails(s.T, "sdk", order, "-control-port", s.controlPort)
}
