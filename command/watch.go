package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

var _ = declare(sectionCatalog,
	command{
		name: "watch", arguments: "[COMMAND...]", summary: "Run a command with keys or part of the catalog on its input, at each change", setup: watch,
		examples: []string{"muster watch -type service -service web ./reload.sh"},
	},
)

const watchTypes = "key, keyprefix, nodes, services, service or checks"

// watched is what the flags of watch select.
type watched struct {
	kind, key, prefix, service, state string
	*api.Selection
}

type watchRead func(api.Query) (json.RawMessage, uint64, error)

func watch(in *invocation) action {
	w, base, shell := watched{Selection: in.selectionFlags()}, in.staleFlag(), in.shellFlag()
	in.flags.StringVar(&w.kind, "type", "", "`what` to watch: "+watchTypes)
	in.flags.StringVar(&w.key, "key", "", "the `key`, for -type=key")
	in.flags.StringVar(&w.prefix, "prefix", "", "the `prefix`, for -type=keyprefix")
	in.flags.StringVar(&w.service, "service", "", "the service's `name`, for -type=service or checks")
	in.flags.StringVar(&w.state, "state", "", "the checks' `state`, for -type=checks")
	in.flags.BoolVar(&w.Passing, "passingonly", false, "leave out instances that are not passing")
	in.flags.Func("tag", "a `tag` that instances must have; may be repeated", func(tag string) error {
		w.Tags = append(w.Tags, tag)
		return nil
	})
	in.alwaysJSON()
	in.flagsFirst = true
	return in.connect(0, many, func() error {
		read, err := w.reader(in)
		if err != nil {
			return in.misused("%v", err)
		}
		if err := in.refuseUnused("with -type="+w.kind, w.unusedFlags()...); err != nil {
			return err
		}
		result, index, err := read(*base)
		if err != nil {
			return err
		}
		if len(in.args) == 0 {
			return printJSON(in.stdout, result)
		}
		in.catchInterrupt()
		in.handle(*shell, result, index)
		for q, away := *base, false; rpc.Sleep(in.ctx, followPause); {
			q.Index = index
			next, nextIndex, err := read(q)
			switch {
			case in.ctx.Err() != nil:
			case api.IsTemporary(err): // a watch outlasts any outage
				if !away {
					in.warn("%v; trying again", err)
				}
				away, index = true, 0
				rpc.Sleep(in.ctx, outagePause)
			case err != nil:
				return err
			default:
				if away, index = false, nextIndex; !bytes.Equal(next, result) {
					result = next
					in.handle(*shell, result, index)
				}
			}
		}
		return nil
	})
}

// unusedFlags names those that select among other types than this one.
func (w watched) unusedFlags() []string {
	used := map[string][]string{
		"key": {"key"}, "keyprefix": {"prefix"}, "nodes": {"filter", "node-meta"}, "services": {"filter", "node-meta"},
		"service": {"service", "tag", "passingonly", "filter", "node-meta"}, "checks": {"service", "state", "filter", "node-meta"},
	}
	return slices.DeleteFunc([]string{"key", "prefix", "service", "state", "tag", "passingonly", "filter", "node-meta"},
		func(name string) bool { return slices.Contains(used[w.kind], name) })
}

func (w watched) reader(in *invocation) (watchRead, error) {
	listing := func(route api.Listing, name string) (watchRead, error) {
		return func(q api.Query) (json.RawMessage, uint64, error) {
			return in.client.List(in.ctx, route, name, *w.Selection, q)
		}, nil
	}
	switch {
	case w.kind == "key" && w.key != "":
		return func(q api.Query) (json.RawMessage, uint64, error) {
			return marshalRead(in.client.Key(in.ctx, strings.TrimPrefix(w.key, "/"), q))
		}, nil
	case w.kind == "keyprefix" && w.prefix != "":
		return func(q api.Query) (json.RawMessage, uint64, error) {
			return marshalRead(in.client.Tree(in.ctx, strings.TrimPrefix(w.prefix, "/"), q))
		}, nil
	case w.kind == "nodes":
		return listing(api.ListNodes, "")
	case w.kind == "services":
		return listing(api.ListServices, "")
	case w.kind == "service" && w.service != "":
		return listing(api.ListInstances, w.service)
	case w.kind == "checks" && w.service == "":
		return listing(api.ListChecksInState, cmp.Or(w.state, "any"))
	case w.kind == "checks" && w.state == "":
		return listing(api.ListServiceChecks, w.service)
	case w.kind == "checks":
		return nil, errors.New("give -service or -state, not both")
	case w.kind == "key", w.kind == "service":
		return nil, fmt.Errorf("-type=%s needs -%[1]s", w.kind)
	case w.kind == "keyprefix":
		return nil, errors.New("-type=keyprefix needs -prefix; / is all keys")
	case w.kind == "event":
		return nil, errors.New("muster has no user events; write a key, and watch that")
	}
	return nil, errors.New("-type must be " + watchTypes)
}

func marshalRead[T any](result T, index uint64, err error) (json.RawMessage, uint64, error) {
	data, unencodable := json.Marshal(result)
	return data, index, cmp.Or(err, unencodable)
}

// handle runs the command for one result. The watch goes on if it fails.
func (in *invocation) handle(shell bool, result json.RawMessage, index uint64) {
	handler := in.childCommand(shell, in.args, fmt.Sprint("CONSUL_INDEX=", index))
	handler.Stdin = strings.NewReader(string(result) + "\n")
	running, err := startChild(handler)
	if err == nil {
		select {
		case <-running.exited:
		case <-in.ctx.Done():
			running.stop(defaultChildGrace, nil)
			return
		}
		err = running.err
	}
	if err != nil {
		in.warn("the command failed at index %d: %v", index, err)
	}
}
