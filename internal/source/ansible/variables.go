package ansible

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

const (
	// varsKey is used as the file name in messages about the vars key.
	varsKey = "vars"
	// withheld is the placeholder value of the variables that would hold the service account's credentials.
	withheld = "(withheld)"
	// inClusterServer is the API server's URL from inside a pod.
	inClusterServer = "https://kubernetes.default.svc"
)

// Which files of a directory are loaded.
var (
	configFiles    = regexp.MustCompile(`main\.(json|ya?ml)$`)
	hierarchyFiles = regexp.MustCompile(`[a-z0-9].*\.(json|ya?ml)$`)
	inventoryFiles = regexp.MustCompile(`^[^.]+$|^[^.].*\.(json|ya?ml)$`)
)

// variableLoader loads the variables that a configuration starts with.
type variableLoader struct {
	*evaluation
	in    Input
	files *repository
	vars  precedence
}

// loadAll loads each source. Within a level, the later one wins.
func (v *variableLoader) loadAll() {
	overrides, err := v.env.ReadVariables(varsKey, v.in.Vars)
	if !v.ok(err) {
		return
	}
	v.setDefaults()
	v.setClusterVars()
	v.setExtraVars(overrides)
	v.loadInventory()
	v.loadConfigPath()
	for _, dir := range slices.Backward(v.variable("openshift_provision_config_hierarchy").items()) {
		if name, info := v.files.stat(dir.pos, dir.text()); info != nil && info.IsDir() {
			v.loadDir(levelIncluded, name, hierarchyFiles)
		}
	}
}

func (v *variableLoader) setDefaults() {
	version := jinja.Deferred(func() (jinja.Value, error) {
		if v.in.Version == nil {
			return "v4", nil
		}
		return "v" + cmp.Or(v.in.Version(), "4"), nil
	})
	v.vars.load(levelInventory, jinja.NewDict().
		Set("openshift_resource_path", listOf([]string{v.in.Dir})).
		Set("playbook_dir", v.in.Dir).
		Set("inventory_hostname", "localhost").
		Set("ansible_managed", "Ansible managed").
		// Always false, so that check mode renders the same objects as a real run.
		Set("ansible_check_mode", false).
		Set("openshift_provision_openshift_version", version).
		Set("openshift_provision_oc_version", version))
}

// Why openshift_provision_cluster_vars is empty, and what to do about it.
const (
	clusterVarsOffline = "with no cluster, the ConfigMap kube-public/cluster-vars is not read; " +
		"add its data to --vars, " +
		"as openshift_provision_cluster_vars: {KEY: VALUE}"
	clusterVarsUnread = "the ConfigMap kube-public/cluster-vars is absent or empty, or the account may not get it; " +
		"fix that, or set openshift_provision_cluster_vars in vars"
)

func (v *variableLoader) setClusterVars() {
	const name = "openshift_provision_cluster_vars"
	data := jinja.NewDict()
	for _, key := range slices.Sorted(maps.Keys(v.in.ClusterVars)) {
		data.Set(key, v.in.ClusterVars[key])
	}
	switch {
	case v.in.ClusterVars != nil:
		data.Hint = "the ConfigMap kube-public/cluster-vars has no such key"
		v.vars.set(levelFact, name, data, jinja.Pos{})
	case v.in.Server != "":
		data.Hint = clusterVarsUnread
		v.vars.set(levelInventory, name, data, jinja.Pos{})
	default:
		data.Hint = clusterVarsOffline
		// Warn on use: a template with a default does not fail, but may render differently than on a cluster.
		v.vars.set(levelInventory, name, jinja.Deferred(func() (jinja.Value, error) {
			v.warnf(jinja.Pos{}, "%s is empty: %s", name, clusterVarsOffline)
			return data, nil
		}), jinja.Pos{})
	}
}

func (v *variableLoader) setExtraVars(overrides *jinja.Dict) {
	v.vars.load(levelExtra, overrides)
	v.vars.load(levelExtra, jinja.NewDict().
		Set("openshift_provision_manager_namespace", v.in.Namespace).
		Set("openshift_provision_project_dir", v.in.Dir).
		Set("openshift_provision_config_path", listOf(v.in.ConfigPath)).
		Set("openshift_provision_change_record", "").
		Set("openshift_connection_server", cmp.Or(v.in.Server, inClusterServer)).
		Set("openshift_connection_token", withheld).
		Set("openshift_connection_certificate_authority", withheld))
}

func listOf(texts []string) *jinja.List {
	l := &jinja.List{}
	for _, text := range texts {
		l.Items = append(l.Items, text)
	}
	return l
}

// loadInventory loads the group_vars and host_vars that Ansible reads implicitly for localhost.
func (v *variableLoader) loadInventory() {
	for _, base := range []string{"group_vars/all", "host_vars/localhost"} {
		for _, extension := range []string{"", ".yml", ".yaml", ".json"} {
			if name, info := v.files.stat(jinja.Pos{}, base+extension); info != nil && info.IsDir() {
				v.loadDir(levelInventory, name, inventoryFiles)
			} else if info != nil {
				v.loadFile(levelInventory, name)
			}
		}
	}
}

// loadConfigPath loads config_path. Earlier entries take precedence, and directories take precedence over files.
func (v *variableLoader) loadConfigPath() {
	pos := jinja.Pos{File: "config_path"}
	var dirs []string
	for _, entry := range slices.Backward(v.in.ConfigPath) {
		switch name, info := v.files.stat(pos, entry); {
		case info == nil:
			v.warnf(pos, "%q is not in the repository, and is skipped", entry)
		case info.IsDir():
			dirs = append(dirs, name)
		default:
			v.loadFile(levelIncluded, name)
		}
	}
	for _, dir := range dirs {
		if v.loadDir(levelIncluded, dir, configFiles) == 0 {
			v.warnf(pos, "the directory %q has no main.yml, main.yaml or main.json; name other files one by one", dir)
		}
	}
}

func (v *variableLoader) loadDir(l level, dir string, matching *regexp.Regexp) (loaded int) {
	files := v.files.filesBelow(dir, matching)
	for _, name := range files {
		v.loadFile(l, name)
	}
	return len(files)
}

func (v *variableLoader) loadFile(l level, name string) {
	v.vars.load(l, v.files.readVariables(jinja.Pos{}, name))
}
