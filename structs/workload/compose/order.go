package compose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
