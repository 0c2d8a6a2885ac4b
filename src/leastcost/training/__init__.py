"""The training core: functions of data in memory, which the estimators and the flows share."""
