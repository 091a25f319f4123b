package ansible

import (
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// resources adds the entries of a resource list: inline objects and the names of files.
func (r *clusterRenderer) resources(s scope, list field) {
	for _, entry := range list.items() {
		if _, inline := entry.value.(*jinja.Dict); inline {
			r.object(s, entry, true)
			continue
		}
		name := r.files.find(entry, resourceDirs(s.resourcePath))
		for _, document := range r.resourceFile(s, entry.pos, name) {
			r.object(s, field{r.evaluation, "a document", jinja.Pos{File: name}, document}, false)
		}
	}
}

// resourceDirs returns the directories to search. Like Ansible, it tries a relative one under files/ first.
func resourceDirs(resourcePath []string) (dirs []string) {
	for _, dir := range resourcePath {
		if !path.IsAbs(dir) {
			dirs = append(dirs, path.Join("files", dir))
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func (r *clusterRenderer) resourceFile(s scope, pos jinja.Pos, name string) []jinja.Value {
	if !strings.HasSuffix(name, ".j2") {
		return r.files.documentsOf(fileKey{name: name}, func() string { return r.files.text(pos, name) })
	}
	source, err := r.env.RenderFile(name, s.extra)
	r.ok(err)
	return r.files.parse(source)
}

// object adds one object, or the items of a List.
func (r *clusterRenderer) object(s scope, f field, inline bool) {
	if !f.isSet() || r.err != nil {
		return
	}
	d := f.mapping()
	if d.Pos.File != "" {
		f.pos = d.Pos
	}
	kind, _ := f.key("kind").value.(string)
	if items := f.key("items"); kind == "List" || (strings.HasSuffix(kind, "List") && items.isSet()) {
		for _, item := range items.items() {
			r.object(s, item, inline)
		}
		return
	}
	var adjust func([]string, jinja.Value) jinja.Value
	if inline {
		apiVersion, _ := f.key("apiVersion").value.(string)
		adjust = retyper(apiVersion, kind)
	}
	content, err := r.env.ToUnstructured(d, adjust)
	if !r.ok(err) {
		return
	}
	step, err := objectStep(content, ApplyOptions{})
	if r.okAt(f.pos, err) {
		r.steps.add(s, f.pos, step)
	}
}
