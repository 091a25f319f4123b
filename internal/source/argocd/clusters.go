package argocd

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
)

const (
	inClusterName   = "in-cluster"
	inClusterServer = "https://kubernetes.default.svc"
	// SecretTypeLabel marks the Secrets that describe clusters and repositories.
	SecretTypeLabel = "argocd.argoproj.io/secret-type"
	// pullClusterKey is the annotation that names the cluster whose Argo CD gets the Application, in ACM's pull model.
	pullClusterKey = "apps.open-cluster-management.io/ocm-managed-cluster"
)

// cluster is what Argo CD knows of a cluster, without its credentials.
type cluster struct {
	name, server, project string
	labels, annotations   map[string]string
}

// knownClusters returns the clusters whose Secrets are in the files, in order of name.
func knownClusters(env carrier.Env) []cluster {
	var all []cluster
	for _, secret := range env.ClusterSecrets() {
		if kind := object.StringAt(secret.Object, "metadata", "labels",
			SecretTypeLabel); kind == "cluster" {
			all = append(all, cluster{
				name:    object.SecretValue(secret.Unstructured, "name"),
				server:  object.SecretValue(secret.Unstructured, "server"),
				project: object.SecretValue(secret.Unstructured, "project"),
				labels:  secret.GetLabels(), annotations: secret.GetAnnotations(),
			})
		}
	}
	slices.SortStableFunc(all, func(a, b cluster) int { return cmp.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b cluster) bool { return a.name == b.name && a.server == b.server })
}

// cluster returns the name of the destination, or "" for the cluster that Argo CD runs on.
func (a application) cluster(env carrier.Env) (string, error) {
	name, server := a.spec.Destination.Name, normalizeServer(a.spec.Destination.Server)
	switch {
	case name != "" && server != "":
		return "", faultIn(a.Manifest, "spec.destination has both a name and a server; keep one")
	case name == "" && server == "":
		return "", faultIn(a.Manifest, "spec.destination names no cluster; set its name or its server")
	case name == inClusterName || server == inClusterServer:
		return a.GetAnnotations()[pullClusterKey], nil
	}
	for _, known := range knownClusters(env) {
		if name != "" && known.name == name || server != "" && normalizeServer(known.server) == server {
			if normalizeServer(known.server) == inClusterServer {
				return "", nil
			}
			return cmp.Or(known.name, server), nil
		}
	}
	return cmp.Or(name, server), nil
}

// normalizeServer returns the canonical form of a server's URL, without credentials.
func normalizeServer(server string) string {
	server = strings.TrimRight(server, "/")
	parsed, err := url.Parse(server)
	switch {
	case err != nil:
		return server
	case strings.TrimSuffix(parsed.Hostname(), ".cluster.local") == "kubernetes.default.svc" && parsed.RawQuery == "":
		return inClusterServer
	case parsed.User != nil:
		parsed.User = nil
		return parsed.String()
	}
	return server
}
