package compose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/muster-cluster/muster/structs"
)

// healthTest is empty unless the file itself gives a test.
func (s *service) healthTest() []string {
	if h := s.HealthCheck; h != nil && !h.Disable && len(h.Test) > 0 && h.Test[0] != "NONE" {
		return h.Test
	}
	return nil
}

// Docker's defaults for a health check.
const (
	healthPeriod  = types.Duration(30 * time.Second)
	healthRetries = 3
)

func (s *service) writeCheck() error {
	h, test := s.HealthCheck, s.healthTest()
	if h == nil {
		return nil
	}
	s.paragraph()
	if len(test) == 0 || s.isJob() {
		if s.keys.take("healthcheck"); len(test) > 0 {
			s.drop("healthcheck", "a job has no checks")
		} else if !h.Disable && len(h.Test) == 0 {
			s.drop("healthcheck", "an image's HEALTHCHECK has no effect, so give the test")
		}
		return nil
	}
	command := test[1:]
	if len(command) == 0 || test[0] != "CMD" && test[0] != "CMD-SHELL" {
		return fmt.Errorf("healthcheck.test starts with %q; write CMD or CMD-SHELL, and then the command", test[0])
	} else if test[0] == "CMD-SHELL" {
		command = append([]string{"/bin/sh", "-c"}, command...)
	}
	// Until a check first passes, muster probes often and holds no failure against it, which is what the start's settings ask.
	s.keys.at("healthcheck").takeEach("test", "disable", "interval", "timeout", "retries", "start_period", "start_interval")
	s.nest("check", "health", func(b *block) {
		b.setList("command", structs.Each(command, s.all.withSecrets))
		b.setDuration("interval", time.Duration(valueOr(h.Interval, healthPeriod)))
		b.setDuration("timeout", time.Duration(valueOr(h.Timeout, healthPeriod)))
		b.setNumber("failures", int(valueOr(h.Retries, healthRetries)))
	})
	return nil
}

// valueOr takes zero for the default, as Docker does.
func valueOr[T comparable](given *T, byDefault T) T {
	return cmp.Or(*cmp.Or(given, new(T)), byDefault)
}
