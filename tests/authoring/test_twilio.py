"""The finder among all of Twilio's operations. A model wrote the queries, and chose each one's right tool."""

import os
from pathlib import Path

import pytest

from deskhand.values import to_json
from deskhand_gateway.openapi.convert import convert
from deskhand_sandbox.model import Call

PUBLIC = os.environ.get("DESKHAND_TEST_SPECS")
WANTED = {
    "send an sms": "api_v2010_CreateMessage",
    "send text message to phone number": "api_v2010_CreateMessage",
    "make a phone call": "api_v2010_CreateCall",
    "list recent calls": "api_v2010_ListCall",
    "account balance": "api_v2010_FetchBalance",
    "delete a recording": "api_v2010_DeleteRecording",
    "buy a phone number": "api_v2010_CreateIncomingPhoneNumber",
    "search available toll free numbers": "api_v2010_ListAvailablePhoneNumberTollFree",
    "usage records last month": "api_v2010_ListUsageRecordLastMonth",
    "mute a conference participant": "api_v2010_UpdateParticipant",
    "get transcription": "api_v2010_FetchTranscription",
    "create subaccount": "api_v2010_CreateAccount",
    "add emergency address": "api_v2010_CreateAddress",
    "send verification code": "verify_v2_CreateVerification",
    "check verification code": "verify_v2_CreateVerificationCheck",
    "look up carrier of a phone number": "lookups_v2_FetchPhoneNumber",
    "create video room": "video_v1_CreateRoom",
    "list participants in a video room": "video_v1_ListRoomParticipant",
    "start a studio flow execution": "studio_v2_CreateExecution",
    "create task in taskrouter": "taskrouter_v1_CreateTask",
    "worker statistics": "taskrouter_v1_FetchWorkerStatistics",
    "add participant to conversation": "conversations_v1_CreateConversationParticipant",
    "list alerts and errors": "monitor_v1_ListAlert",
    "sms price for a country": "pricing_v1_FetchMessagingCountry",
    "activate a sim": "supersim_v1_UpdateSim",
    "create sip trunk": "trunking_v1_CreateTrunk",
    "update sync document": "sync_v1_UpdateDocument",
    "create content template": "content_v1_CreateContent",
    "register a2p brand": "messaging_v1_CreateBrandRegistrations",
    "list event subscriptions": "events_v1_ListSubscription",
    "cancel a scheduled message": "api_v2010_UpdateMessage",
    "message history for a number": "api_v2010_ListMessage",
    "hang up a call in progress": "api_v2010_UpdateCall",
    "start recording a call": "api_v2010_CreateCallRecording",
    "release a phone number": "api_v2010_DeleteIncomingPhoneNumber",
    "list conferences": "api_v2010_ListConference",
    "create call queue": "api_v2010_CreateQueue",
    "usage alert trigger create": "api_v2010_CreateUsageTrigger",
    "images attached to an mms": "api_v2010_ListMedia",
    "post a message in a conversation": "conversations_v1_CreateConversationMessage",
    "create messaging service": "messaging_v1_CreateService",
    "toll-free verification status": "messaging_v1_FetchTollfreeVerification",
    "end a video room": "video_v1_UpdateRoom",
    "list studio flows": "studio_v2_ListFlow",
    "add a worker": "taskrouter_v1_CreateWorker",
    "call quality summary": "insights_v1_FetchSummary",
    "deploy serverless build": "serverless_v1_CreateDeployment",
    "send push notification": "notify_v1_CreateNotification",
    "port in a number": "numbers_v1_CreatePortingPortIn",
    "voice pricing for a country": "pricing_v2_FetchVoiceCountry",
}


@pytest.mark.skipif(not PUBLIC, reason="DESKHAND_TEST_SPECS names a folder with twilio-oai")
async def test_the_right_tool_is_found(studio):
    imports = {}
    for file in sorted(Path(PUBLIC, "twilio-oai/spec/json").glob("twilio_*.json")):
        name = file.stem.removeprefix("twilio_")
        imports[name] = {
            "tools": convert(file.read_bytes(), name, "https://twilio.example", {}, None, []).tools
        }
    agent = {"tool_sets": "twilio", "budgets": {"calls_per_turn": len(WANTED)}}
    tenant = await studio.configure(agent, imports=imports, tool_sets={"twilio": {"imports": list(imports)}})
    assigned = {name.replace(".", "_") for name in tenant.config.agents["support"].assigned}
    assert set(WANTED.values()) <= assigned
    run = await studio.office.handle([Call("find_tools", {"query": it}) for it in WANTED])
    results = await studio.results(run)
    shown = named = 0
    for (query, wanted), result in zip(WANTED.items(), results, strict=True):
        names = [it["name"] for it in result["tools"]]
        shown += wanted in names
        named += wanted in names + result.get("also_matching", [])
        if wanted not in names:
            print("missed:", query, names)
    tools = sum(len(it["tools"]) for it in imports.values())
    sizes = sorted(len(to_json(it)) for it in results)
    print(f"{tools} tools; of {len(WANTED)}, {shown} shown and {named} named")
    listed = len(to_json((await studio.brief(run))["tools"]))
    print(f"The list has {listed} bytes, and the median result {sizes[len(sizes) // 2]}")
    assert named >= 0.8 * len(WANTED)
