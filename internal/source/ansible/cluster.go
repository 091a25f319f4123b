package ansible

import (
	"cmp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// The alternatives that errors suggest for unsupported keys.
const (
	insteadOfLogin = "a run acts as the configuration's service_account; for another cluster, " +
		"give connection a server and a token"
	insteadOfOC      = "oc is not run; a run acts as the configuration's service_account"
	insteadOfPodJoin = "OpenShift SDN is gone, so allow the traffic with a NetworkPolicy under resources"
)

// scope is what the entries of a cluster or project inherit.
type scope struct {
	connection *Connection
	// project is empty at the level of the cluster. namespace is the default for objects.
	project, namespace string
	resourcePath       []string
	// extra holds the variables that only resource templates see.
	extra *jinja.Dict
}

// clusterRenderer turns the clusters and projects of a configuration into steps.
type clusterRenderer struct {
	*renderState
	tasks     *taskRunner
	charts    *chartRenderer
	templates *templateRenderer
}

// clusters adds the steps of every selected cluster. Like the openshift-provision role, it renders all entries before
// it runs any task, so facts that tasks set are visible only to files and other tasks.
func (r *clusterRenderer) clusters() {
	clusters := r.variable("openshift_clusters")
	if !r.env.Has(clusters.name) {
		if clusters = r.variable("openshift_provision"); !r.env.Has(clusters.name) {
			r.warnf(jinja.Pos{}, "neither openshift_provision nor openshift_clusters is defined, "+
				"so there is nothing to do; check config_path")
		}
	}
	for _, c := range clusters.items() {
		if r.selected(c) {
			r.cluster(c)
		}
	}
}

func (r *clusterRenderer) selected(c field) bool {
	hosts := c.key("openshift_host_env")
	if !hosts.isSet() {
		return true
	}
	hostname := r.variable("openshift_master_cluster_public_hostname")
	if !hostname.isSet() {
		hosts.failf("is compared with the variable %s, which is undefined; set it in the configuration's vars",
			hostname.name)
	}
	return slices.Contains(hosts.texts(), hostname.text())
}

func (r *clusterRenderer) cluster(c field) {
	r.refuseUnsupported(c)
	c.warnUnknownKeys(
		`name openshift_host_env connection login oc_cmd_base change_record resource_path provision_pre_tasks
		provision_post_tasks cluster_resources process_templates helm_charts groups cluster_role_bindings projects
		resources`)
	if f := c.key("change_record"); f.nonEmpty() {
		f.warnf("is ignored: changes are always recorded in the status")
	}
	s := scope{extra: jinja.NewDict().Set("openshift_cluster", c.value)}
	s.connection, s.namespace = r.connection(c.key("connection"))
	r.tasks.runFiles(c, "provision_pre_tasks")
	path := c.key("resource_path")
	if !path.isSet() {
		path = r.variable("openshift_resource_path")
	}
	s.resourcePath = searchPath(path)

	r.resources(s, c.key("cluster_resources"))
	r.templates.addAll(s, c.key("process_templates"))
	r.charts.addAll(s, c.key("helm_charts"))
	for _, g := range c.key("groups").items() {
		g.warnUnknownKeys("name members remove_unlisted_members")
		r.steps.add(s, g.pos, Step{Group: &Group{
			Name: g.required("name"), Members: g.key("members").texts(),
			RemoveUnlisted: g.key("remove_unlisted_members").flag(),
		}})
	}
	r.bindings(scope{connection: s.connection}, c.key("cluster_role_bindings"))
	for _, p := range c.key("projects").items() {
		r.project(s, c, p)
	}
	r.resources(s, c.key("resources"))
	r.tasks.runFiles(c, "provision_post_tasks")
}

func (r *clusterRenderer) refuseUnsupported(c field) {
	c.key("login").refuse(insteadOfLogin)
	r.variable("openshift_login_username").refuse(insteadOfLogin)
	r.variable("openshift_login_password").refuse(insteadOfLogin)
	c.key("oc_cmd_base").refuse(insteadOfOC)
	c.key("connection").key("oc_cmd_base").refuse(insteadOfOC)
	r.variable("oc_cmd_base").refuse(insteadOfOC)
}

func searchPath(f field) []string {
	if text, ok := f.value.(string); ok {
		return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" ,;:\n", c) })
	}
	return f.texts()
}

// inClusterHosts are the host names by which a pod reaches the API server of its own cluster.
var inClusterHosts = []string{"kubernetes.default.svc", "kubernetes.default", "openshift.default.svc"}

func serverAddress(url string) string {
	address := strings.TrimPrefix(strings.ToLower(strings.TrimRight(url, "/")), "https://")
	return strings.TrimSuffix(strings.TrimSuffix(address, ":443"), ".cluster.local")
}

// connection returns the connection and its default namespace. A nil connection means the run's service account.
func (r *clusterRenderer) connection(f field) (*Connection, string) {
	flags := map[string]field{}
	for _, entry := range f.entries() {
		switch name := strings.ReplaceAll(entry.name, "-", "_"); name {
		case "server", "token", "certificate_authority", "insecure_skip_tls_verify", "tls_server_name", "namespace",
			"request_timeout":
			flags[name] = entry
		default:
			entry.name = "connection." + entry.name
			entry.refuse("connection takes server, token, certificate_authority, insecure_skip_tls_verify, " +
				"tls_server_name and namespace")
		}
	}
	c := &Connection{
		Server: flags["server"].text(), Token: flags["token"].text(), ServerName: flags["tls_server_name"].text(),
	}
	if address := serverAddress(c.Server); address == serverAddress(r.in.Server) ||
		slices.Contains(inClusterHosts, address) {
		c.Server = ""
	}
	if cmp.Or(c.Token, withheld) == withheld {
		// An offline render has no server address to compare with, so it accepts any: it may be the cluster's own.
		if c.Server != "" && r.in.Server != "" {
			r.failf(flags["server"].pos,
				"connection.server is not this cluster's address, and the account's token is sent to no other; "+
					"remove the key, or add a connection.token for that server")
		}
		return nil, flags["namespace"].text()
	}
	c.Insecure = flags["insecure_skip_tls_verify"].or(r.variable("openshift_connection_insecure_skip_tls_verify")).
		flag()
	if ca := flags["certificate_authority"]; cmp.Or(ca.text(), withheld) != withheld {
		c.CA = r.files.text(ca.pos, r.files.find(ca, []string{"."}))
	}
	return c, flags["namespace"].text()
}
