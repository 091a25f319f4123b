// Package project reads .daytwo.yaml, the file in which a repository names its clusters and the rules of its check.
package project

import (
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const (
	// FileName is the file's name, at the repository's root.
	FileName = ".daytwo.yaml"
	// Version is the format that this release reads and writes.
	Version = 1
	// MaxClusters is the number of clusters in one file.
	MaxClusters = 1000
)

// File is a .daytwo.yaml or a fleet file. Its paths are relative to the directory that contains it.
type File struct {
	// Version may be left out, and is then 1.
	Version  int       `json:"version,omitempty"`
	Clusters []Cluster `json:"clusters,omitempty"`
	// Harmless lists more kinds that cannot affect nodes: Kind, Kind.group or *.group.
	Harmless []string `json:"harmless,omitempty"`
	// FailOn lists the effects that fail the check.
	FailOn []string `json:"failOn,omitempty"`
	// RepoURLs lists further URLs by which Applications and GitRepositories name this repository.
	RepoURLs []string `json:"repoURLs,omitempty"`
}

// Cluster is one entry of a File.
type Cluster struct {
	Name string `json:"name"`
	// Path and Paths are what is applied to the cluster by hand or at its bootstrap.
	Path     string   `json:"path,omitempty"`
	Paths    []string `json:"paths,omitempty"`
	Snapshot string   `json:"snapshot,omitempty"`
	// Base is the previous state of the files, in place of --base-ref.
	Base             string `json:"base,omitempty"`
	OpenShiftVersion string `json:"openshiftVersion,omitempty"`
	// Destination, if set, picks one of the clusters that the paths deliver to, by Argo CD's name or URL for it.
	Destination string `json:"destination,omitempty"`
	// Context and Kubeconfig are how status connects to the cluster. If both are empty, it uses the context named after
	// the cluster.
	Context    string `json:"context,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
}

// AllPaths returns Paths and Path together.
func (c Cluster) AllPaths() []string {
	return slices.DeleteFunc(append(slices.Clone(c.Paths), c.Path), func(path string) bool { return path == "" })
}

// Parse reads and checks a file. name appears in errors.
func Parse(name string, data []byte) (File, error) { return parse(name, data, true) }

// ParseClusters is Parse for a command that reads none of the clusters' files, so that they need no paths.
func ParseClusters(name string, data []byte) ([]Cluster, error) {
	file, err := parse(name, data, false)
	if err == nil && len(file.Clusters) == 0 {
		err = fmt.Errorf("%s lists no cluster; it takes 1 to %d, under clusters", name, MaxClusters)
	}
	return file.Clusters, err
}

func parse(name string, data []byte, needsPaths bool) (File, error) {
	var file File
	err := manifest.Decode(name, data, &file)
	switch {
	case file.Version > Version || file.Version < 0:
		return File{}, fmt.Errorf("%s has version %d, and this release reads %d; upgrade daytwo", name,
			file.Version, Version)
	case err != nil:
		return File{}, fmt.Errorf("%w\nThe file has version, clusters, harmless, failOn and repoURLs, "+
			"and a cluster has name, path, snapshot, context and kubeconfig; put a release in quotes", err)
	case len(file.Clusters) > MaxClusters:
		return File{}, fmt.Errorf("%s lists %d clusters; it takes 1 to %d", name, len(file.Clusters), MaxClusters)
	}
	named := map[string]bool{"": true}
	for i, c := range file.Clusters {
		switch {
		case named[c.Name]:
			return File{}, fmt.Errorf("%s: cluster %d needs a name of its own", name, i+1)
		case needsPaths && len(c.AllPaths()) == 0:
			return File{}, fmt.Errorf("%s: cluster %s needs a path", name, c.Name)
		case c.Base == "-" || slices.Contains(c.AllPaths(), "-"):
			return File{}, fmt.Errorf("%s: cluster %s cannot read standard input", name, c.Name)
		}
		named[c.Name] = true
	}
	return file, nil
}
