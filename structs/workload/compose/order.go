package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/muster-cluster/muster/structs"
)

// isJob reports whether the service is meant to end.
func (s *service) isJob() bool {
	return s.deploy().Mode == "replicated-job" || slices.ContainsFunc(s.all.active, func(other *service) bool {
		return other.DependsOn[s.Name].Condition == types.ServiceConditionCompletedSuccessfully
	})
}

// dependencies names the services that start before it.
func (s *service) dependencies() []string {
	names := slices.Collect(maps.Keys(s.DependsOn))
	for _, link := range s.Links {
		name, _, _ := strings.Cut(link, ":")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *service) writeOrder() error {
	s.keys.take("links")
	s.keys.open("depends_on")
	var after []string
	for _, name := range s.dependencies() {
		given, isListed := s.DependsOn[name]
		target, keys := s.all.service(name), s.keys.at("depends_on", name)
		if keys.take("condition"); given.Required || target == nil {
			keys.take("required")
		}
		switch isStarted := !isListed || given.Condition == types.ServiceConditionStarted; {
		case target == nil && isListed && !given.Required:
			continue
		case target == nil:
			return fmt.Errorf("it depends on %q, which is no service, or needs a -profile", name)
		case !isStarted && given.Condition != types.ServiceConditionHealthy && given.Condition != types.ServiceConditionCompletedSuccessfully:
			return fmt.Errorf("depends_on.%s: %q is none of Compose's conditions", name, given.Condition)
		case target.isJob() && given.Condition != types.ServiceConditionCompletedSuccessfully:
			s.warn("it waits until %s has succeeded, since that is a job", name)
		case isStarted && len(target.healthTest()) > 0:
			s.warn("it waits until %s is healthy, and not only started", name)
		case given.Condition == types.ServiceConditionHealthy && len(target.healthTest()) == 0:
			s.warn("it waits only until %s has started, since an image's HEALTHCHECK has no effect; give that a healthcheck", name)
		}
		after = append(after, target.label)
	}
	s.setList("after", after)
	s.writeRestart()
	return nil
}

func (s *service) writeRestart() {
	policy, tries, _ := strings.Cut(s.Restart, ":")
	retries, err := strconv.Atoi(tries)
	switch {
	case !s.isJob() && (policy == types.RestartPolicyAlways || policy == types.RestartPolicyUnlessStopped):
	case !s.isJob():
		return
	case policy == types.RestartPolicyOnFailure:
		if err != nil {
			retries = structs.MaxRetries
		}
		s.setNumber("retries", retries)
	case policy != types.RestartPolicyNo && s.Restart != "":
		s.drop("restart", "a job ends")
	}
	s.keys.take("restart")
}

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
		b.setList("command", structs.Each(command, verbatim))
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
