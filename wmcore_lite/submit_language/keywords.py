"""HTCondor's submit commands, by what the shim does with them.

Any other key is a macro to HTCondor, and so to the shim. A test compares these lists with the bindings' own table.
"""

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    """The ways in which a command's text becomes an attribute's value."""

    STRING = enum.auto()
    # A string, without the double quotes that may surround it.
    UNQUOTED = enum.auto()
    LIST = enum.auto()
    EXPRESSION = enum.auto()
    BOOLEAN = enum.auto()
    INTEGER = enum.auto()


class Plain(NamedTuple):
    """What a command sets, if it does nothing else."""

    attribute: str
    kind: Kind


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _pairs(text: str) -> dict[str, str]:
    return dict(word.split("=") for word in text.split())


def _plain(kind: Kind, text: str) -> dict[str, Plain]:
    return {command: Plain(attribute, kind) for command, attribute in _pairs(text).items()}


# The commands that only set an attribute. Many ask for something that makes no difference to how a job runs here.
PLAIN = {
    **_plain(
        Kind.STRING,
        """description=JobDescription job_machine_attrs=JobMachineAttrs job_ad_information_attrs=JobAdInformationAttrs
        submit_event_notes=SubmitEventNotes submit_event_user_notes=SubmitEventUserNotes notify_user=NotifyUser
        ulog_execute_attrs=UserLogExecuteEventAttrs dag_node_name=DAGNodeName project_name=ProjectName
        concurrency_limits=ConcurrencyLimits docker_network_type=DockerNetworkType docker_pull_policy=DockerPullPolicy
        aws_region=AWSRegion manifest_dir=ManifestDir jar_files=JarFiles""",
    ),
    **_plain(
        Kind.UNQUOTED,
        """batch_name=JobBatchName batch_id=JobBatchId jobset=JobSetName container_target_dir=ContainerTargetDir
        starter_debug=JobStarterDebug transfer_output_remaps=TransferOutputRemaps""",
    ),
    **_plain(Kind.LIST, "email_attributes=EmailAttributes"),
    **_plain(
        Kind.EXPRESSION,
        """rank=Rank request_cpus=RequestCpus request_gpus=RequestGPUs job_lease_duration=JobLeaseDuration
        job_machine_attrs_history_length=JobMachineAttrsHistoryLength job_max_vacate_time=JobMaxVacateTime
        max_job_retirement_time=MaxJobRetirementTime leave_in_queue=LeaveJobInQueue periodic_hold=PeriodicHold
        periodic_hold_reason=PeriodicHoldReason periodic_hold_subcode=PeriodicHoldSubCode
        periodic_release=PeriodicRelease periodic_remove=PeriodicRemove on_exit_hold=OnExitHold
        on_exit_hold_reason=OnExitHoldReason on_exit_hold_subcode=OnExitHoldSubCode on_exit_remove=OnExitRemove
        keep_claim_idle=KeepClaimIdle want_graceful_removal=WantGracefulRemoval stack_size=StackSize
        noop_job_exit_code=NoopJobExitCode noop_job_exit_signal=NoopJobExitSignal file_remaps=FileRemaps
        buffer_files=BufferFiles buffer_size=BufferSize buffer_block_size=BufferBlockSize""",
    ),
    **_plain(
        Kind.BOOLEAN,
        """log_xml=UserLogUseXML preserve_relative_paths=PreserveRelativePaths want_io_proxy=WantIOProxy
        run_as_owner=RunAsOwner load_profile=LoadProfile want_job_networking=WantJobNetworking
        transfer_container=TransferContainer container_is_common=ContainerIsCommon
        docker_override_entrypoint=DockerOverrideEntrypoint""",
    ),
    **_plain(
        Kind.INTEGER,
        """core_size=CoreSize dagman_job_id=DAGManJobId kill_sig_timeout=KillSigTimeout
        match_list_length=LastMatchListLength delegatejobgsicredentialslifetime=DelegateJobGSICredentialsLifetime""",
    ),
}

# The commands that the shim translates with code of their own. Any `request_NAME` is one too.
TRANSLATED = names("""
    universe priority notification hold requirements max_materialize max_idle max_retries retry_until
    success_exit_code image_size disk_usage require_gpus gpus_minimum_capability gpus_maximum_capability
    gpus_minimum_memory gpus_minimum_runtime executable transfer_executable shell initialdir arguments environment
    getenv container_image kill_sig remove_kill_sig hold_kill_sig log dagman_log input output error transfer_input
    transfer_output transfer_error stream_input stream_output stream_error should_transfer_files
    when_to_transfer_output transfer_input_files transfer_output_files x509userproxy use_x509userproxy
    use_oauth_services accounting_group accounting_group_user
""")

# The commands that would change how a job runs or ends, with the attributes by which they may be spelt too.
_NOT_SIMULATED = _pairs("""
    allowed_execute_duration=AllowedExecuteDuration allowed_job_duration=AllowedJobDuration
    checkpoint_exit_code=SuccessCheckpointExitCode checkpoint_destination=CheckpointDestination
    transfer_checkpoint_files=TransferCheckpoint concurrency_limits_expr=
    docker_image=DockerImage docker_send_credentials=DockerSendCredentials grid_resource=GridResource
    remote_grid_resource=Remote_GridResource remote_remote_grid_resource=Remote_Remote_GridResource
    cron_day_of_month=CronDayOfMonth cron_day_of_week=CronDayOfWeek cron_hour=CronHour cron_minute=CronMinute
    cron_month=CronMonth deferral_time=DeferralTime next_job_start_delay=NextJobStartDelay
    max_transfer_input_mb=MaxTransferInputMB max_transfer_output_mb=MaxTransferOutputMB nice_user=NiceUser
    noop_job=IsNoopJob skip_if_dataflow=SkipIfDataflow periodic_vacate=PeriodicVacate on_evict_checks=TransformOnEvict
    output_destination=OutputDestination output_directory=OutputDirectory remote_initialdir=RemoteIwd
    transfer_plugins=TransferPlugins transfer_common_input=CommonInputFiles public_input_files=PublicInputFiles
    retry_request_disk= retry_request_disk_max= retry_request_disk_increase= retry_request_memory=
    retry_request_memory_max= retry_request_memory_increase= use_scitokens= use_scitoken= scitokens_file=ScitokensFile
    arguments2= environment2= cuda_version=CUDAVersion manifest=ManifestDesired starter_log=JobStarterLog
    mount_under_scratch=MountUnderScratch primary_unix_group=PrimaryUnixGroup
    submit_event_notes_attrs=SubmitEventNotesAttrs erase_output_and_error_on_restart=EraseOutputAndErrorOnRestart
    encrypt_execute_directory=EncryptExecuteDirectory encrypt_input_files=EncryptInputFiles
    encrypt_output_files=EncryptOutputFiles dont_encrypt_input_files=DontEncryptInputFiles
    dont_encrypt_output_files=DontEncryptOutputFiles fetch_files=FetchFiles compress_files=CompressFiles
    append_files=AppendFiles local_files=LocalFiles parallel_script_shadow=ParallelScriptShadow
    parallel_script_starter=ParallelScriptStarter wantparallelscheduling= tool_daemon_cmd=ToolDaemonCmd
    tool_daemon_input=ToolDaemonInput tool_daemon_output=ToolDaemonOutput tool_daemon_error=ToolDaemonError
    tool_daemon_args=ToolDaemonArgs tool_daemon_arguments= tool_daemon_arguments2= suspend_job_at_exec=SuspendJobAtExec
    aws_access_key_id_file=EC2AccessKeyId aws_secret_access_key_file=EC2SecretAccessKey s3_access_key_id_file=
    s3_secret_access_key_file= gs_access_key_id_file= gs_secret_access_key_file=
    java_vm_args=JavaVMArgs java_vm_arguments= java_vm_arguments2=
""")
NOT_SIMULATED = frozenset(_NOT_SIMULATED)
# Of those, the ones for which "false" is not the default.
ON_BY_DEFAULT = frozenset({"erase_output_and_error_on_restart"})

# HTCondor too ignores these, unless the job has a universe or a command that the shim refuses.
NO_EFFECT = names("""
    machine_count node_count nodecount cron_window cronwindow deferral_window cron_prep_time cronpreptime
    deferral_prep_time container_service_names allow_arguments_v1 allow_environment_v1 copy_to_spool skip_filechecks
    request_cpu request_gpu request_gpu_memory request_gpus_memory batch_extra_submit_args batch_project batch_queue
    batch_runtime
""")
NO_EFFECT_PREFIXES = ("arc_", "azure_", "cloud_label_", "ec2_", "gce_", "vm_", "xen_")

_ONE_SPELLING = ("rank", "concurrency_limits", "delegatejobgsicredentialslifetime")
# Each other spelling, in lower case, with the command that it stands for.
ALIASES = {
    **{plain.attribute.lower(): command for command, plain in PLAIN.items() if command not in _ONE_SPELLING},
    **{attribute.lower(): command for command, attribute in _NOT_SIMULATED.items() if attribute},
    **_pairs("""
    cmd=executable args=arguments env=environment get_env=getenv initial_dir=initialdir iwd=initialdir
    job_iwd=initialdir prio=priority jobprio=priority preferences=rank userlog=log dagmannodeslog=dagman_log
    stdin=input stdout=output stderr=error requestmemory=request_memory requestdisk=request_disk
    materialize_max_idle=max_idle jobmaterializemaxidle=max_idle jobmaterializelimit=max_materialize
    jobnotification=notification jobuniverse=universe jobmaxretries=max_retries jobsuccessexitcode=success_exit_code
    transferexecutable=transfer_executable transferinputfiles=transfer_input_files
    transferoutputfiles=transfer_output_files shouldtransferfiles=should_transfer_files
    whentotransferoutput=when_to_transfer_output transferin=transfer_input transferout=transfer_output
    transfererr=transfer_error streamin=stream_input streamout=stream_output streamerr=stream_error killsig=kill_sig
    removekillsig=remove_kill_sig holdkillsig=hold_kill_sig accountinggroup=accounting_group
    acctgroupuser=accounting_group_user requiregpus=require_gpus gpusmincapability=gpus_minimum_capability
    gpusmaxcapability=gpus_maximum_capability gpusminmemory=gpus_minimum_memory gpusminruntime=gpus_minimum_runtime
    useoauthservices=use_oauth_services imagesize=image_size diskusage=disk_usage containerimage=container_image
    """),
}

# Job attributes that ask for something that is not simulated, however they are set.
NOT_SIMULATED_ATTRIBUTES = names("""
    allowedexecuteduration allowedjobduration deferraltime isnoopjob jobstatus nextjobstartdelay periodicvacate
    timerremove
""")

COMMANDS = frozenset((*PLAIN, *TRANSLATED, *NOT_SIMULATED, *NO_EFFECT, "request_memory", "request_disk"))


def usual_name(key: str) -> str:
    return ALIASES.get(key.lower(), key.lower())


def is_command(key: str) -> bool:
    """Whether HTCondor reads that key, rather than taking it for a macro."""
    command = usual_name(key)
    return command in COMMANDS or command.startswith(("my.", "request_", *NO_EFFECT_PREFIXES))
