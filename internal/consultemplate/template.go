// Package consultemplate runs templates in consul-template's language, within bounds, on data that its caller fetches.
//
// consul-template's own package needs clients of Consul, Vault and Nomad, reads files and runs programs, and has no bounds.
package consultemplate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// Template is parsed text. It is safe for concurrent use.
type Template struct{ parsed *template.Template }

// Parse refuses bad syntax and unknown functions.
func Parse(name, text string) (*Template, error) {
	if len(text) > MaxTextBytes {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(text), MaxTextBytes)
	}
	parsed, err := template.New(name).Option("missingkey=zero").Funcs(helpers).Funcs(reader{}.functions()).Parse(text)
	if err != nil {
		return nil, tidy(name, err)
	}
	for _, each := range parsed.Templates() {
		meter(each.Root)
	}
	return &Template{parsed}, nil
}

// Render returns a *MissingError, within another, if it must wait for a key or a secret.
func (t *Template) Render(ctx context.Context, source Source) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	bound, _ := t.parsed.Clone() // it cannot fail
	b := &budget{ctx: ctx}
	if err := bound.Funcs(reader{source}.functions()).Funcs(b.functions()).Execute(b, nil); err != nil {
		return nil, tidy(t.parsed.Name(), err)
	}
	return b.output, nil
}

// failure is the library's error in fewer words.
type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

var libraryWords = regexp.MustCompile(`^(\d+)(?::\d+)?: (?:executing "[^"]*" (?:at <_\w+>: )?)?`)

func tidy(name string, err error) error {
	text := libraryWords.ReplaceAllString(strings.TrimPrefix(err.Error(), "template: "+name+":"), "line $1: ")
	return &failure{strings.NewReplacer(" | "+chargeValue, "", "consultemplate.", "", "error calling "+chargeValue+": ", "", "error calling "+chargeLoop+": ", "").Replace(text), err}
}

// sample is each value in a trial.
const sample = "(sample)"

// samples answers each query with one item.
type samples struct{ asked []Query }

func (s *samples) Env(string) (string, bool) { return sample, true }

func (s *samples) Read(q Query) (Data, error) {
	if !strings.Contains(strings.ToLower(q.Name), sample) && !slices.Contains(s.asked, q) {
		s.asked = append(s.asked, q)
	}
	if len(s.asked) > MaxQueries {
		return Data{}, ErrTooManyQueries
	}
	return Data{
		Instances: []Instance{{ID: sample, Name: sample, Address: sample, Node: sample, Port: 1, Status: "passing", Tags: []string{sample}}},
		Services:  []Service{{Name: sample, Tags: []string{sample}}}, Nodes: []Node{{Node: sample, Address: sample}},
		Pairs: []Pair{{Path: q.Name + sample, Value: sample}},
	}, nil
}

var mistake = regexp.MustCompile(`can't evaluate field|wrong number of args|wrong type for value|can't give argument|not defined|expected \w+; found`)

// Try renders with made-up data. It returns the queries whose names do not depend on that, and any failure that no data could mend.
func (t *Template) Try(ctx context.Context) ([]Query, error) {
	source := &samples{}
	_, err := t.Render(ctx, source)
	if _, isQuery := errors.AsType[*QueryError](err); err != nil && !isQuery && !errors.Is(err, errLimit) && !mistake.MatchString(err.Error()) {
		err = nil
	}
	return source.asked, err
}
