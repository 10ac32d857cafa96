package keeper

import (
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// SDKPlaceholders returns the variables that stand for the ports of an endpoint, if the
// launch asks for one. No command or environment can hold a NUL byte of its own.
func (l *Launch) SDKPlaceholders() map[string]string {
	if !l.SDK {
		return nil
	}
	placeholders := map[string]string{}
	for _, name := range structs.SDKVariables {
		placeholders[name] = "\x00" + name + "\x00"
	}
	return placeholders
}

// FillIn replaces the placeholders with the variables of a record's SDKEnv.
func (l *Launch) FillIn(env map[string]string) {
	var pairs []string
	for name, placeholder := range l.SDKPlaceholders() {
		pairs = append(pairs, placeholder, env[name])
	}
	replacer := strings.NewReplacer(pairs...)
	for _, texts := range [][]string{l.Argv, l.Env} {
		for i, text := range texts {
			texts[i] = replacer.Replace(text)
		}
	}
}

// SDKEnv returns the variables that lead to the container's endpoint, if it has one.
func (r *Record) SDKEnv() map[string]string {
	if r.SDK == nil {
		return nil
	}
	return r.SDK.Env()
}
