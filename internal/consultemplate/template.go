// Package consultemplate runs templates in consul-template's language, within bounds, on data that its caller fetches.
//
// consul-template's own package needs clients of Consul, Vault and Nomad, reads files and runs programs, and has no bounds.
package consultemplate

import (
	"cmp"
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
	_, isTrial := source.(*samples)
	b := &budget{ctx: ctx, isTrial: isTrial}
	if err := bound.Funcs(reader{source}.functions()).Funcs(b.functions()).Execute(b, nil); err != nil {
		return nil, withoutValues(tidy(t.parsed.Name(), err))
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

func tidy(name string, err error) *failure {
	text := libraryWords.ReplaceAllString(strings.TrimPrefix(err.Error(), "template: "+name+":"), "line $1: ")
	return &failure{strings.NewReplacer(" | "+chargeValue, "", "consultemplate.", "", "error calling "+chargeValue+": ", "", "error calling "+chargeLoop+": ", "").Replace(text), err}
}

var place = regexp.MustCompile(`^line \d+: (?:at <.*?>: )?(?:error calling (\w+): )?`)

// withoutValues cuts short the library's own messages, which may quote a part of a secret. Those of a mistake name only types.
func withoutValues(f *failure) error {
	head := place.FindStringSubmatch(f.text)
	if head == nil || helpers[head[1]] != nil || (reader{}).functions()[head[1]] != nil || errors.Is(f, errLimit) {
		return f
	}
	if at := mistake.FindStringIndex(f.text[len(head[0]):]); at == nil || at[0] != 0 {
		f.text = head[0] + "a value is not of the kind or the size that this needs"
	}
	return f
}

// sample is each value in a trial. It parses as anything, and stands for any tag.
const sample = "(sample\x00)"

// samples answers each query with one item.
type samples struct {
	env   map[string]string
	asked []Query
}

func (s *samples) Env(name string) (string, bool) { return cmp.Or(s.env[name], sample), true }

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

var mistake = regexp.MustCompile(`can't evaluate field|wrong number of args|wrong type for value|can't give argument|template "[^"]*" not defined|expected \w+; found`)

// Try renders with the variables that are known, and made-up data. It returns the queries whose names do not depend on that, and any failure that no data could mend.
func (t *Template) Try(ctx context.Context, env map[string]string) ([]Query, error) {
	source := &samples{env: env}
	_, err := t.Render(ctx, source)
	if _, isQuery := errors.AsType[*QueryError](err); err != nil && !isQuery && !errors.Is(err, errLimit) && !mistake.MatchString(err.Error()) {
		err = nil
	}
	return source.asked, err
}
