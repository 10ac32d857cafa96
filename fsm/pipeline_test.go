package fsm

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// stepSpec takes a job's name, followed by "nightly", "parameters" and the names that it comes after.
func stepSpec(text string) structs.Spec {
	words := strings.Fields(text)
	spec := structs.Spec{Kind: structs.Job, Name: words[0], Template: structs.Template{Command: []string{"x"}}}
	for _, word := range words[1:] {
		switch word {
		case "nightly":
			spec.Schedule.Cron = "0 3 * * *"
		case "parameters":
			spec.Template.Parameters = map[string]string{"DAY": "1"}
		default:
			spec.After = append(spec.After, word)
		}
	}
	return spec
}

func TestAScheduleStartsNoJobThatWouldWaitForASubmission(t *testing.T) {
	const refused = "would then wait for ever for job "
	for submissions, want := range map[string]string{
		"a nightly, b parameters, c a b":         refused + `"b"`,
		"a nightly, b parameters, m b, c a m":    refused + `"m"`,
		"b parameters, c nightly b":              refused + `"b"`,
		"a nightly, b, c a b; b parameters":      refused + `"b"`,
		"a, b parameters, c a b; a nightly":      refused + `"b"`,
		"a nightly parameters, c a":              "created",
		"a nightly, b parameters a, c a b":       "created",
		"a nightly, b parameters nightly, c a b": "created",
		"a parameters, b parameters, c a b":      "created",
	} {
		m, got := newMachine(t), ""
		for jobs := range strings.SplitSeq(submissions, ";") {
			got = m.do(propose(Submit, wire.Submission{Specs: structs.Each(strings.Split(jobs, ","), stepSpec)}))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", submissions, got, want)
		}
	}
}
