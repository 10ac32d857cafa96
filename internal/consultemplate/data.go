package consultemplate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
)

// Kind is a kind of query.
type Kind string

// The kinds.
const (
	ServiceQuery  Kind = "service"
	ServicesQuery Kind = "services"
	NodesQuery    Kind = "nodes"
	KeyQuery      Kind = "key"
	TreeQuery     Kind = "tree"
	SecretQuery   Kind = "secret"
)

// Query is something that a template reads. Tags and statuses are left to the template, so that more of them share one.
type Query struct {
	Kind Kind   `codec:"kind"`
	Name string `codec:"name,omitempty"`
	// Peer or Datacenter, if set, says whose service it is.
	Peer       string `codec:"peer,omitempty"`
	Datacenter string `codec:"dc,omitempty"`
}

func (q Query) String() string {
	if q.Peer+q.Datacenter != "" {
		return fmt.Sprintf("%s %.200q of %.100q", q.Kind, q.Name, q.Peer+q.Datacenter)
	} else if q.Name == "" {
		return string(q.Kind)
	}
	return fmt.Sprintf("%s %.200q", q.Kind, q.Name)
}

// Data answers a query. A key or a secret is one pair, or none if it does not exist.
type Data struct {
	Instances []Instance `codec:"instances,omitempty"`
	Services  []Service  `codec:"services,omitempty"`
	Nodes     []Node     `codec:"nodes,omitempty"`
	Pairs     []Pair     `codec:"pairs,omitempty"`
}

// Instance is one of a service. Its fields, like those below, have the names that templates use.
type Instance struct {
	ID          string            `codec:"id"`
	Name        string            `codec:"name"`
	Address     string            `codec:"address"`
	Port        int               `codec:"port"`
	Ports       map[string]int    `codec:"ports,omitempty"`
	Tags        []string          `codec:"tags,omitempty"`
	ServiceMeta map[string]string `codec:"meta,omitempty"`
	Weights     Weights           `codec:"weights"`
	Status      string            `codec:"status"`

	Node                string            `codec:"node"`
	NodeID              string            `codec:"node_id,omitempty"`
	NodeAddress         string            `codec:"node_address"`
	NodeMeta            map[string]string `codec:"node_meta,omitempty"`
	NodeTaggedAddresses map[string]string `codec:"node_addresses,omitempty"`
}

// Weights are an instance's shares of the traffic.
type Weights struct {
	Passing int `codec:"passing"`
	Warning int `codec:"warning"`
}

// Service has the tags of all its instances.
type Service struct {
	Name string   `codec:"name"`
	Tags []string `codec:"tags,omitempty"`
}

// Node is a machine.
type Node struct {
	ID              string            `codec:"id,omitempty"`
	Node            string            `codec:"node"`
	Address         string            `codec:"address"`
	Datacenter      string            `codec:"datacenter"`
	TaggedAddresses map[string]string `codec:"addresses,omitempty"`
	Meta            map[string]string `codec:"meta,omitempty"`
}

// Pair is a key with its value. Key is the part of Path below the folder that was asked for.
type Pair struct {
	Path  string `codec:"path"`
	Key   string `codec:"-"`
	Value string `codec:"value"`
}

// Source gives a template what it reads.
type Source interface {
	Read(Query) (Data, error)
	// Env reports whether the variable is set.
	Env(name string) (string, bool)
}

// MissingError is for a key or a secret that a template cannot do without.
type MissingError struct{ Query }

func (e *MissingError) Error() string { return "there is no " + e.String() }

// QueryError is for a query that is badly written, or that its source has refused.
type QueryError struct{ error }

func (e *QueryError) Unwrap() error { return e.error }

// reader has the functions that read a source.
type reader struct{ Source }

func (r reader) functions() template.FuncMap {
	return template.FuncMap{
		"service": r.service, "services": r.services, "nodes": r.nodes,
		"key": r.required(KeyQuery), "secret": r.required(SecretQuery), "keyOrDefault": r.keyOrDefault, "keyExists": r.keyExists,
		"tree": r.pairs(true, false), "ls": r.pairs(false, false), "safeTree": r.pairs(true, true), "safeLs": r.pairs(false, true),
		"env": func(name string) string { return r.envOrDefault(name, "") }, "envOrDefault": r.envOrDefault, "mustEnv": r.mustEnv,
	}
}

func (r reader) read(kind Kind, name string) (Data, error) {
	return r.ask(Query{Kind: kind, Name: name})
}

func (r reader) ask(q Query) (Data, error) {
	data, err := r.Read(q)
	if err != nil {
		return data, &QueryError{err}
	}
	return data, nil
}

var statuses = []string{"passing", "warning", "critical", "any"}

// service takes "[TAG.]NAME[?peer=PEER or @DATACENTER][|STATUS,…]", or the statuses as a second argument.
func (r reader) service(words ...string) ([]Instance, error) {
	name, filter, _ := strings.Cut(strings.Join(words, "|"), "|")
	name, datacenter, _ := strings.Cut(name, "@")
	name, peer, _ := strings.Cut(name, "?peer=")
	dot := strings.LastIndex(name, ".")
	tag, wanted := name[:max(dot, 0)], strings.Split(strings.ReplaceAll(cmp.Or(filter, "passing"), " ", ""), ",")
	switch name = name[dot+1:]; {
	case name == "" || strings.ContainsAny(name+peer+datacenter, "@~?&") || peer != "" && datacenter != "":
		return nil, &QueryError{errors.New(`write it as in service "web", "TAG.web", "web?peer=PEER" or "web@DATACENTER"; there is no order by distance`)}
	case slices.ContainsFunc(wanted, func(s string) bool { return !slices.Contains(statuses, s) }):
		return nil, &QueryError{fmt.Errorf("a status is one of %q", statuses)}
	}
	data, err := r.ask(Query{Kind: ServiceQuery, Name: name, Peer: peer, Datacenter: datacenter})
	return slices.DeleteFunc(slices.Clone(data.Instances), func(i Instance) bool {
		return tag != "" && !slices.Contains(i.Tags, tag) && i.ID != sample || !slices.Contains(wanted, i.Status) && !slices.Contains(wanted, "any")
	}), err
}

func (r reader) services() ([]Service, error) {
	data, err := r.read(ServicesQuery, "")
	return data.Services, err
}

func (r reader) nodes() ([]Node, error) {
	data, err := r.read(NodesQuery, "")
	return data.Nodes, err
}

func (r reader) required(kind Kind) func(string) (string, error) {
	return func(name string) (string, error) {
		name = strings.TrimPrefix(name, "/")
		data, err := r.read(kind, name)
		if err != nil || len(data.Pairs) == 0 {
			return "", cmp.Or[error](err, &MissingError{Query{Kind: kind, Name: name}})
		}
		return data.Pairs[0].Value, nil
	}
}

func (r reader) keyOrDefault(name, otherwise string) (string, error) {
	value, err := r.required(KeyQuery)(name)
	if _, isMissing := errors.AsType[*MissingError](err); isMissing {
		err = nil
	}
	return cmp.Or(value, otherwise), err
}

func (r reader) keyExists(name string) (bool, error) {
	data, err := r.read(KeyQuery, strings.TrimPrefix(name, "/"))
	return len(data.Pairs) > 0, err
}

// pairs leaves out the keys that only stand for folders.
func (r reader) pairs(isDeep, isRequired bool) func(string) ([]Pair, error) {
	return func(folder string) (pairs []Pair, _ error) {
		folder = strings.TrimPrefix(strings.Trim(folder, "/")+"/", "/")
		data, err := r.read(TreeQuery, folder)
		for _, p := range data.Pairs {
			if p.Key = strings.TrimPrefix(p.Path, folder); !strings.HasSuffix(p.Path, "/") && (isDeep || !strings.Contains(p.Key, "/")) {
				pairs = append(pairs, p)
			}
		}
		if err == nil && isRequired && len(pairs) == 0 {
			err = &MissingError{Query{Kind: TreeQuery, Name: folder}}
		}
		return pairs, err
	}
}

func (r reader) envOrDefault(name, otherwise string) string {
	if value, isSet := r.Env(name); isSet {
		return value
	}
	return otherwise
}

func (r reader) mustEnv(name string) (string, error) {
	if value, _ := r.Env(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("the variable %.200q is not set", name)
}
