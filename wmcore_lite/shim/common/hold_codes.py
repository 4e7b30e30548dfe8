"""The values of HoldReasonCode that the shim gives. Supervisors import this, so it needs no library."""

import enum


class HoldCode(enum.IntEnum):
    """Why a job is held."""

    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    FAILED_TO_CREATE_PROCESS = 6
    UNABLE_TO_OPEN_OUTPUT = 7
    UNABLE_TO_OPEN_INPUT = 8
    TRANSFER_OUTPUT_ERROR = 12
    TRANSFER_INPUT_ERROR = 13
    SUBMITTED_ON_HOLD = 15
    SPOOLING_INPUT = 16
