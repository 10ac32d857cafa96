package consultemplate

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

type fixed map[Query]Data

func (f fixed) Read(q Query) (Data, error) { return f[q], nil }
func (f fixed) Env(name string) (string, bool) {
	return map[string]string{"ZONE": "a"}[name], name == "ZONE"
}

var cluster = fixed{
	{Kind: ServiceQuery, Name: "web"}: {Instances: []Instance{
		{Address: "10.0.0.1", Port: 80, Status: "passing", Tags: []string{"v1.2"}}, {Address: "10.0.0.2", Port: 81, Status: "critical"},
	}},
	{Kind: ServicesQuery}:           {Services: []Service{{Name: "web", Tags: []string{"t"}}}},
	{Kind: NodesQuery}:              {Nodes: []Node{{Node: "n1"}}},
	{Kind: KeyQuery, Name: "size"}:  {Pairs: []Pair{{Value: "7\n"}}},
	{Kind: SecretQuery, Name: "db"}: {Pairs: []Pair{{Value: `{"password": "hunter2"}`}}},
	{Kind: TreeQuery, Name: "app/"}: {Pairs: []Pair{{Path: "app/"}, {Path: "app/a", Value: "1"}, {Path: "app/b/c", Value: "2"}}},
}

func render(t *testing.T, text string) (string, error) {
	parsed, err := Parse("conf", text)
	if err != nil {
		return "", err
	}
	output, err := parsed.Render(t.Context(), cluster)
	return string(output), err
}

func TestRendering(t *testing.T) {
	for text, want := range map[string]string{
		`{{ range service "web" }}{{ .Address }}:{{ .Port }} {{ end }}`:                                "10.0.0.1:80 ",
		`{{ len (service "web|any") }}{{ len (service "web" "critical, warning") }}`:                   "21",
		`{{ len (service "v1.2.web") }}{{ len (service "v2.web") }}{{ len (service "none") }}`:         "100",
		`{{ range $tag, $s := services | byTag }}{{ $tag }}{{ (index $s 0).Name }}{{ end }}`:           "tweb",
		`{{ range nodes }}{{ .Node }}{{ .Meta.absent }}{{ end }}`:                                      "n1",
		`{{ key "/size" | parseInt | subtract 1 | divide 4 }} {{ divide 2.0 7 }} {{ modulo 4 7 }}`:     "1 3.5 3",
		`{{ keyOrDefault "none" "x" }} {{ keyExists "none" }} {{ keyExists "size" }}`:                  "x false true",
		`{{ range ls "app" }}{{ .Key }}={{ .Value }}{{ end }} {{ tree "app/" | explode | toJSON }}`:    `a=1 {"a":"1","b":{"c":"2"}}`,
		`{{ range $k, $v := tree "app" | byKey }}{{ $k }}{{ $v.c.Value }}{{ end }}`:                    "b2",
		`{{ (secret "db" | parseJSON).password }} {{ env "ZONE" }}{{ envOrDefault "NONE" "b" }}`:       "hunter2 ab",
		`{{ "a,b" | split "," | join "-" | toUpper | replaceAll "-" "+" | printf "%4s" }}`:             " A+B",
		`{{ range loop 1 3 }}{{ . }}{{ end }} {{ "a\n\nb" | indent 1 }}`:                               "12  a\n\n b",
		`{{ range service "web" }}{{ .Tags | contains "v1.2" }} {{ in .Tags "x" }}{{ end }}`:           "true false",
		`{{ define "x" }}<{{ . }}>{{ end }}{{ template "x" "ab" | regexReplaceAll "(a)" "$1$1" }}`:     "<aab>",
		`{{ $n := 0 }}{{ range 3 }}{{ $n = add 2 $n }}{{ end }}{{ $n }} {{ "aGk=" | base64Decode }}`:   "6 hi",
		`{{ with ("" | parseJSON) }}some{{ else }}none{{ end }}{{ "[1]" | parseJSON | toJSONPretty }}`: "none[\n  1\n]",
	} {
		if got, err := render(t, text); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestFailuresSayWhereAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"\n{{ servise }}": `line 2: function "servise" not defined`,
		`{{ _value 1 }}`:  "not defined",
		`{{ range service "web" }}{{ .Addr }}{{end}}`: "line 1: at <.Addr>: can't evaluate field Addr in type Instance",
		`{{ key "none" }}`:                            `there is no key "none"`,
		`{{ safeLs "none" }}`:                         `there is no tree "none/"`,
		`{{ service "web~near" }}`:                    "no order by distance",
		`{{ secret "db" | parseInt }}`:                "the value is not a whole number",
		`{{ range secret "db" }}{{ end }}`:            "a value is not of the kind",
		`{{ ("{}" | parseJSON).nope }}`:               "a field that its data lacks",
		`{{ divide 0 1 }}`:                            "divides by zero",
	} {
		if _, err := render(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s fails with %v; want %s", text, err, want)
		}
	}
}

func TestATrialFindsMistakesAndFixedQueries(t *testing.T) {
	try := func(text string) ([]Query, error) {
		parsed, err := Parse("conf", text)
		testutil.Must(t, err)
		return parsed.Try(t.Context(), map[string]string{"SELF": "web"})
	}
	asked, err := try(`{{ range services }}{{ service .Name }}{{ end }}{{ key (env "K") }}{{ (secret "db" | parseJSON).user }}{{ key "n" | parseInt }}{{ service (env "SELF") }}`)
	if want := []Query{{Kind: ServicesQuery}, {Kind: SecretQuery, Name: "db"}, {Kind: KeyQuery, Name: "n"}, {Kind: ServiceQuery, Name: "web"}}; err != nil || !slices.Equal(asked, want) {
		t.Errorf("got %v, %v; want %v", asked, err, want)
	}
	for _, text := range []string{`{{ range service "tag.a" }}{{ .Prot }}{{ end }}`, `{{ with secret "a" }}{{ .Data }}{{ end }}`, `{{ key }}`, `{{ key 1 }}`, `{{ service "a|ok" }}`} {
		if _, err := try(text); err == nil {
			t.Errorf("%s passes", text)
		}
	}
}
