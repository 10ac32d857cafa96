package structs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAParameterIsNeverAProgramsText(t *testing.T) {
	for command, allowed := range map[string]bool{
		"train|$(RATE)": true, "train|--rate=$(RATE)": true, "train|-c|$(RATE)": true, "train|$(OUT)": true, `sh|-c|echo "$RATE"`: true, `sh|-c|echo "$1"|sh|$(RATE)`: true,
		"sh|-c|echo $$(RATE)":      true,
		"python3|train.py|$(RATE)": true, "python3|-u|train.py|--rate=$(RATE)": true, "python3|-m|train|$(RATE)": true, "env|A=b|train|$(RATE)": true,
		"timeout|1h|python3|-W|ignore|train.py|$(RATE)": true, "perl|-e|print|--|$(RATE)": true, "awk|{print}|$(RATE)": true, "flock|/lock|train|$(RATE)": true,
		`bash|-o|pipefail|-ceu|echo "$1"|bash|$(RATE)`: true, "train|env|$(RATE)": true, "train|$(HOME)": true,
		"bash|-ceu|$(RATE)": false, "sh|-cx|$(RATE)": false, "sh|-c|--|$(RATE)": false, "node|--eval=$(RATE)": false, "psql|--command=$(RATE)": false,
		"python3|$(RATE)": false, "python3|-W|ignore|$(RATE)": false, "bash|-o|pipefail|-ceu|$(RATE)": false, "bash|-co|pipefail|$(RATE)": false,
		"perl|-e|print|$(RATE)": false, "psql|shop|$(RATE)": false, "env|$(RATE)": false, "env|A=b|$(RATE)": false, "awk|$(RATE)": false,
		"timeout|1h|$(RATE)": false, "flock|/lock|$(RATE)": false, "sudo|-u|ann|$(RATE)": false, "uv|run|python|$(RATE)": false, "node|-r|./a.js|$(RATE)": false,
		"train|$(RAET)":              false,
		"$(PYTHON)|train.py|$(RATE)": true, "$(PYTHON)|$(RATE)": false, "$(PYTHON)|-c|$(RATE)": false, "sh|$(FLAG)|$(RATE)": false, "env|SHELL=/bin/sh|ssh|$(RATE)": false,
		"$(RATE)": false, "sh|-c|echo $(RATE)": false, "/bin/bash|-ec|$(RATE)": false, "sh|-c|echo $(OUT)": false, "env|python3|-c|$(RATE)": false, "ssh|host|a=$(RATE)": false,
	} {
		spec := Spec{Kind: Job, Name: "a", Template: Template{
			Command: strings.Split(command, "|"), Env: map[string]string{"OUT": "/out/$(RATE)", "PYTHON": "/usr/bin/python3", "FLAG": "-c"}, Parameters: map[string]string{"RATE": "1"},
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

func TestVariablesThatAreNotTheUsersToSet(t *testing.T) {
	one := func(name, value string) map[string]string { return map[string]string{name: value} }
	for _, tc := range []struct {
		template Template
		want     string
	}{
		{Template{Parameters: one("BASH_ENV", "")}, "decides which code is run"},
		{Template{Parameters: one("LD_PRELOAD", "")}, "decides which code is run"},
		{Template{Parameters: one("A", ""), Env: one("PATH", "$(A)")}, "takes no parameter"},
		{Template{Parameters: one("A", ""), Checks: []Check{{Name: "up", Command: []string{"sh", "-c", "$(A)"}}}}, "submitter's text"},
		{Template{Parameters: one(EnvCUDADevices, "0")}, "which GPUs"},
		{Template{Gang: true, Parameters: one("RANK", "8")}, "muster sets RANK"},
		{Template{Gang: true, Env: one(EnvCUDADevices, "0")}, "muster sets CUDA"},
		{Template{Gang: true, EnvKV: one("MASTER_ADDR", "key")}, "muster sets MASTER_ADDR"},
		{Template{Parameters: one("RANK", "8"), Env: one(EnvCUDADevices, "0")}, "<nil>"},
	} {
		tc.template.Command = []string{"train"}
		spec := Spec{Kind: Job, Name: "a", Template: tc.template}
		if err := spec.Normalize(); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("got %v; want %q", err, tc.want)
		}
	}
}

func TestGrantedGPUsWinOverEnv(t *testing.T) {
	template := Template{Env: map[string]string{EnvCUDADevices: "0"}}
	for want, devices := range map[string]Devices{"0": nil, "3": {GPU: {"3"}}} {
		if _, env := template.Launch(Identity{Lease: Lease{Devices: devices}}, nil); !slices.Contains(env, EnvCUDADevices+"="+want) {
			t.Errorf("with %v it has %q", devices, env)
		}
	}
}
