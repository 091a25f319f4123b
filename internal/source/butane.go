package source

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// butaneSource is a file from which the butane program generates a MachineConfig. No GitOps tool runs butane.
type butaneSource struct {
	object.Manifest
	// digest covers the source and the local files that it embeds.
	digest string
}

func isButane(name string) bool { return path.Ext(name) == ".bu" || path.Ext(name) == ".butane" }

// findButaneSources searches the directories of the given files, and their src and butane subdirectories.
func findButaneSources(t *tree.Tree, files []string) []butaneSource {
	t, _ = t.Track()
	dirs := map[string]bool{}
	for _, name := range files {
		dirs[path.Dir(name)] = true
	}
	var sources []butaneSource
	for todo := slices.Sorted(maps.Keys(dirs)); len(todo) > 0; todo = todo[1:] {
		// Clusters never receive Butane source, so read errors are ignored.
		entries, _ := t.ReadDir(todo[0])
		for _, entry := range entries {
			name := path.Join(todo[0], entry.Name())
			if entry.IsDir() && !dirs[name] && (entry.Name() == "src" || entry.Name() == "butane") {
				todo = append(todo, name)
			}
			if !isButane(name) {
				continue
			}
			objects, _ := manifest.Read(t, name)
			for _, obj := range objects {
				sources = append(sources, butaneSource{
					obj, object.Digest(obj.Object, embeddedFileDigests(t, todo[0], obj.Object)),
				})
			}
		}
	}
	return sources
}

// embeddedFileDigests returns the digests of the local files that a Butane source embeds. dir serves as --files-dir.
func embeddedFileDigests(t *tree.Tree, dir string, value any) []string {
	var digests []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			digests = append(digests, embeddedFileDigests(t, dir, item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if name, ok := value[key].(string); ok && (key == "local" || key == "contents_local") {
				digests = append(digests, t.Digest(path.Join(dir, name)))
			}
			digests = append(digests, embeddedFileDigests(t, dir, value[key])...)
		}
	}
	return digests
}

// checkButaneOutputs drops each Butane source whose generated MachineConfig is in the files, and warns if the source
// changed but the MachineConfig did not.
func (e *Edit) checkButaneOutputs(base, head []*delivery, before, after contents) {
	output := func(source object.Manifest) object.ID {
		return object.ID{Group: "machineconfiguration.openshift.io", Kind: "MachineConfig", Name: source.GetName()}
	}
	was := map[string]string{}
	for _, d := range base {
		for _, source := range d.butane {
			was[source.GetName()] = source.digest
		}
	}
	for _, d := range head {
		for _, source := range d.butane {
			id, old := output(source.Manifest), was[source.GetName()]
			if old != "" && old != source.digest && sameObject(before.byID[id].Manifest, after.byID[id].Manifest) {
				e.Notes = append(e.Notes, object.Note{Code: "ButaneNotRegenerated", Source: source.Source(),
					Message: fmt.Sprintf(
						"the Butane source changes, but %s (%s) does not, so no node gets the change; "+
							"run butane again", id,
						after.byID[id].Source())})
			}
		}
	}
	hasOutput := func(obj object.Manifest) bool {
		return obj.GetKind() == object.ButaneKind &&
			(before.byID[output(obj)].by != nil || after.byID[output(obj)].by != nil)
	}
	e.Before, e.After = slices.DeleteFunc(e.Before, hasOutput), slices.DeleteFunc(e.After, hasOutput)
}
