package structs

import (
	"slices"
	"strings"
	"testing"
)

func TestAParameterIsNeverAProgramsText(t *testing.T) {
	for command, allowed := range map[string]bool{
		"train|$(RATE)": true, "train|--rate=$(RATE)": true, "train|-c|$(RATE)": true, "train|$(OUT)": true, `sh|-c|echo "$RATE"`: true, `sh|-c|echo "$1"|sh|$(RATE)`: true,
		"sh|-c|echo $$(RATE)": true,
		"$(RATE)":             false, "sh|-c|echo $(RATE)": false, "/bin/bash|-ec|$(RATE)": false, "sh|-c|echo $(OUT)": false, "env|python3|-c|$(RATE)": false, "ssh|host|a=$(RATE)": false,
	} {
		spec := Spec{Kind: Job, Name: "a", Template: Template{
			Command: strings.Split(command, "|"), Env: map[string]string{"OUT": "/out/$(RATE)"}, Parameters: map[string]string{"RATE": "1"},
		}}
		if err := spec.Normalize(); (err == nil) != allowed {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestAParameterIsNotExpandedAgain(t *testing.T) {
	template := Template{Command: []string{"echo", "$(A)"}, Env: map[string]string{"KEY": "hidden", "B": "$(A)"}, Parameters: map[string]string{"A": "$(KEY)"}}
	if argv, env := template.Launch(Identity{}, nil); argv[1] != "$(KEY)" || !slices.Contains(env, "A=$(KEY)") || !slices.Contains(env, "B=$(KEY)") {
		t.Errorf("got %q and %q", argv, env)
	}
}
