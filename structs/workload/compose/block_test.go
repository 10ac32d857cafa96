package compose

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

func FuzzTextReachesTheContainerUnchanged(f *testing.F) {
	for _, seed := range []string{
		"${A} %{if} $(A) $(MUSTER_NODE) $(MUSTER_NONE)", "$${A} $$${A} %%{a} %%%{a} $$(A) $$$(A) $%{ %${", "$", "%", `"a" \n \ 'b'`, "a\n\n  ${b} %{c}\n\t\\d $\n",
		"a \nb\n", " a\n b\n", "EOT\n", "\n", "a\r\n", "\x1b[2J\u202e\ufeff\n", "\u00a0a\n", "a\n\n", "# é\n", "for",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !isComposed(text) || strings.Contains(text, "\x00") || len(text) > 1000 {
			t.Skip()
		}
		file := newFile(new([]string))
		file.nest("job", "j", func(b *block) {
			b.warn("%s", text)
			b.setList("command", []string{"run", verbatim(text)})
			b.setMap("env", map[string]string{"A": "replaced", "B": verbatim(text)})
			b.nest("file", "f", func(b *block) { b.setContent(text) })
		})
		parsed, err := workload.Parse("result.hcl", file.text())
		if err != nil {
			t.Fatalf("%v\n%s", err, file.text())
		}
		template := parsed.Specs[0].Template
		argv, env := template.Launch(structs.Identity{}, map[string]string{"A": "replaced"})
		equal(t, []string{argv[1], env[1], template.Files[0].Content}, []string{text, "B=" + text, text})
		if written := strings.NewReplacer("\n", "", "\t", "").Replace(string(file.text())); strings.Map(visible, written) != written {
			t.Errorf("%q could steer a terminal", written)
		}
	})
}

func TestTextThatMustChangeIsNamed(t *testing.T) {
	convertText(t, `services: {web: {image: i, environment: {NAME: "e\u0301"}}}`).warns("web: the bytes of env.NAME change")
}
