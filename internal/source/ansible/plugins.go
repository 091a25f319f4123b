package ansible

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

const insteadOfPlugins = "use the built-in filters, tests and lookups, or a macro, or put the result in a variable"

// pluginDirs are the directories beside a playbook from which Ansible loads Python plugins.
var pluginDirs = []string{
	"vars_plugins", "filter_plugins", "test_plugins", "lookup_plugins", "action_plugins", "callback_plugins",
}

// installerFilters ship with every copy of openshift-provision's demo, but only its cluster installation playbooks use
// them. They cause just a warning; a template that does use one of their filters fails at that point.
var installerFilters = []string{"filter_plugins/map_pairs.py", "filter_plugins/openshift_node_groups.py"}

// checkPlugins rejects Python plugins even if no template uses them: in Ansible, a plugin can override a built-in
// filter or run implicitly.
func (r *repository) checkPlugins() {
	if r.tree.FS == nil {
		return
	}
	for _, dir := range pluginDirs {
		files, err := fs.Glob(r.tree.FS, path.Join(dir, "*.py"))
		r.ok(err)
		for _, name := range files {
			pos := jinja.Pos{File: name}
			switch {
			case path.Base(name) == "__init__.py" || name == "filter_plugins/dict_to_named_list.py":
			case slices.Contains(installerFilters, name),
				dir == "filter_plugins" && strings.Contains(r.text(pos, name), "dict_to_named_list"):
				r.warnf(pos, "Python plugins are not run; of their filters only dict_to_named_list can be used, "+
					"which is built in")
			default:
				r.failf(pos, "Python plugins (%s) are not run; remove the file, and %s", dir, insteadOfPlugins)
			}
		}
	}
}
