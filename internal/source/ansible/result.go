package ansible

import (
	"encoding/json"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// resultVersion is the version of a Result's JSON form.
const resultVersion = 1

// Result is a rendered configuration. It survives a round trip through JSON, holds Secret values, and must not be
// altered.
type Result struct {
	Version int `json:"version"`
	// Steps are in the order in which they are to be carried out.
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Sum is what Digest returns.
	Sum string `json:"digest"`
}

// Digest identifies the steps, regardless of their source positions. If the render used random values, it identifies
// all of the render's inputs instead.
func (r *Result) Digest() string { return r.Sum }

// UnmarshalJSON refuses the result of a newer release.
func (r *Result) UnmarshalJSON(data []byte) error {
	type plain Result
	if err := json.Unmarshal(data, (*plain)(r)); err != nil {
		return err
	}
	if r.Version > resultVersion {
		return fmt.Errorf("the stored steps have version %d, and this release reads up to %d; upgrade daytwo",
			r.Version, resultVersion)
	}
	return nil
}

// Step is one unit of desired state. Exactly one of Resource, Project, Group, Binding and Template is set.
type Step struct {
	// Source is the file and line that define the step.
	Source string `json:"source,omitempty"`
	// Namespace is the project that the step is in, if any.
	Namespace string `json:"namespace,omitempty"`
	// Connection is set if the configuration brings its own credentials for the step.
	Connection *Connection `json:"connection,omitempty"`

	Resource *Resource    `json:"resource,omitempty"`
	Project  *Project     `json:"project,omitempty"`
	Group    *Group       `json:"group,omitempty"`
	Binding  *Binding     `json:"binding,omitempty"`
	Template *TemplateRef `json:"template,omitempty"`
}

// Connection is an API server and a token to use in place of the run's service account.
type Connection struct {
	// Server is empty for the cluster that the run is in.
	Server     string `json:"server,omitempty"`
	Token      string `json:"token"`
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"serverName,omitempty"`
	Insecure   bool   `json:"insecure,omitempty"`
}

// Action says what to do with an object.
type Action string

// The actions.
const (
	Apply   Action = "apply"
	Create  Action = "create"
	Replace Action = "replace"
	Patch   Action = "patch"
	Delete  Action = "delete"
	Ignore  Action = "ignore"
)

// ApplyOptions is how an object is written.
type ApplyOptions struct {
	Action    Action          `json:"action"`
	PatchType types.PatchType `json:"patchType,omitempty"`
}

// Resource is an object and what to do with it.
type Resource struct {
	ApplyOptions
	Object *unstructured.Unstructured `json:"object"`
	// Command is the oc command that the change record shows for creating a service account or image stream that is
	// listed by name. It is empty for other objects.
	Command string `json:"command,omitempty"`
	// Generated lists the paths of the fields whose values are generated, and so differ in each render. In a path, a
	// list item is identified by its ItemKey.
	Generated [][]string `json:"generated,omitempty"`
}

// The annotations that the keys of a project entry map to.
const (
	DisplayNameAnnotation  = "openshift.io/display-name"
	DescriptionAnnotation  = "openshift.io/description"
	NodeSelectorAnnotation = "openshift.io/node-selector"
	MulticastAnnotation    = "k8s.ovn.org/multicast-enabled"
)

// Project is a project that must exist, and the metadata of its Namespace.
type Project struct {
	Name string `json:"name"`
	// AdminCreate creates it directly, not by a ProjectRequest.
	AdminCreate bool `json:"adminCreate,omitempty"`
	// Annotations are merged into the Namespace's.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Labels, unless nil, replace the Namespace's, except for those of the platform.
	Labels map[string]string `json:"labels"`
}

// Group is an OpenShift group and its members.
type Group struct {
	Name           string   `json:"name"`
	Members        []string `json:"members"`
	RemoveUnlisted bool     `json:"removeUnlisted,omitempty"`
}

// Binding says who holds a role in the step's namespace or, if it has none, in the cluster.
type Binding struct {
	Role rbacv1.RoleRef `json:"role"`
	// Name is the name of the binding to which subjects are added.
	Name         string           `json:"name"`
	Subjects     []rbacv1.Subject `json:"subjects"`
	RemoveUsers  bool             `json:"removeUsers,omitempty"`
	RemoveGroups bool             `json:"removeGroups,omitempty"`
}

// TemplateRef is an OpenShift Template to process. In a Step it is one that lives in the cluster.
type TemplateRef struct {
	ApplyOptions
	Name       string            `json:"name"`
	Namespace  string            `json:"namespace"`
	Parameters map[string]string `json:"parameters,omitempty"`
}
