package mco

import (
	"fmt"
	"slices"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	opv1 "github.com/openshift/api/operator/v1"
)

// Refusal says why running nodes cannot take a config.
type Refusal struct {
	Subject
	Reason string `json:"reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// Reconcilable returns the first thing in next that a node running prev cannot take, or nil.
func Reconcilable(cluster UpdateSettings, prev, next *Config) *Refusal {
	refuse := func(s Subject, remedy string) *Refusal {
		return &Refusal{s, fmt.Sprintf("%s cannot change on running nodes%s", s, remedy)}
	}
	if differs(groups, prev, next) {
		return refuse(groups, "")
	}
	if differs(users, prev, next) {
		if reason := unsupportedUsers(next.Ignition.Passwd.Users); reason != "" {
			return &Refusal{users, "passwd.users cannot change on running nodes while " + reason}
		}
	}
	if differs(ignitionKargs, prev, next) {
		return refuse(ignitionKargs, "; use spec.kernelArguments")
	}
	for _, row := range []struct {
		Subject
		override opv1.IrreconcilableValidationOverridesStorage
	}{
		{disks, opv1.IrreconcilableValidationOverridesStorageDisks},
		{filesystems, opv1.IrreconcilableValidationOverridesStorageFileSystems},
		{raid, opv1.IrreconcilableValidationOverridesStorageRaid},
	} {
		overridden := cluster.Version.hasStorageOverrides() && slices.Contains(cluster.Overrides, row.override)
		if !overridden && differs(row.Subject, prev, next) {
			return refuse(row.Subject, "")
		}
	}
	if differs(directories, prev, next) {
		return refuse(directories, "; a file's parent directories are made with it, and tmpfiles.d makes others")
	}
	if differs(links, prev, next) && len(next.Ignition.Storage.Links) > 0 {
		return refuse(links, "; tmpfiles.d can make a link")
	}
	for _, file := range next.Ignition.Storage.Files {
		switch subject := (Subject{KindFile, file.Path}); {
		case len(file.Append) > 0:
			return &Refusal{
				subject,
				fmt.Sprintf("storage.files: %s uses append, which running nodes refuse; give the whole contents",
					file.Path),
			}
		case file.Path == forceFile:
			return &Refusal{subject, fmt.Sprintf("storage.files: %s may not be written by a config", file.Path)}
		}
	}
	if prev.FIPS != next.FIPS {
		return refuse(fips, "; it is chosen at installation")
	}
	return nil
}

func unsupportedUsers(list []ign.PasswdUser) string {
	for _, user := range list {
		if user.Name != coreUser {
			return fmt.Sprintf("it has the user %q; only core is supported", user.Name)
		}
	}
	for _, core := range list {
		if core.PasswordHash == nil && len(core.SSHAuthorizedKeys) == 0 {
			return "core has neither an SSH key nor a passwordHash"
		}
		if !same(core, ign.PasswdUser{
			Name: coreUser, PasswordHash: core.PasswordHash, SSHAuthorizedKeys: core.SSHAuthorizedKeys,
		}) {
			return "core has fields other than sshAuthorizedKeys and passwordHash"
		}
	}
	return ""
}
