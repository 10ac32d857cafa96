package structs

import (
	"maps"
	"regexp"
	"slices"
)

var ownVariable = regexp.MustCompile(`\$\(` + envPrefix + `\w+\)`)

// validateVerbatim refuses one of muster's variables in a setting where nothing would replace it.
// A file's content may have one, since that may be a script or a makefile.
func (t *Template) validateVerbatim() (err error) {
	check := func(at Field, texts ...string) {
		for _, text := range texts {
			if variable := ownVariable.FindString(text); variable != "" && err == nil {
				err = at.Refuse("%s is replaced only in command, entrypoint and env; give a fixed value", variable)
			}
		}
	}
	check(Field{"tags"}, t.Tags...)
	check(Field{"meta"}, slices.Sorted(maps.Values(t.Meta))...)
	check(Field{"game_labels"}, slices.Sorted(maps.Values(t.GameLabels))...)
	for _, c := range t.Checks {
		check(Field{"check", c.Name, "http"}, c.HTTP)
	}
	for _, m := range t.Mounts {
		check(Field{"mount", m.Target}, m.Target, m.Source)
	}
	for _, a := range t.Artifacts {
		check(Field{"artifact", a.Path}, a.Path, a.URL)
	}
	for _, f := range t.Files {
		check(Field{"file", f.Path}, f.Path)
	}
	return err
}
