"""Records that a merge of projects took beyond this machine's reach. No change tells of them."""

from itertools import islice

from byheart.merge import every_record
from byheart.mirror.file import MirrorFile
from byheart.mirror.link import Link
from byheart.projects.project import Retired
from byheart.records import episode_space

PAGE = 1000


def drop_departed(link: Link, file: MirrorFile, project_id: str, owner: str) -> None:
    """Call when the two are level. No erasure would ever reach these copies.

    They leave no tombstone, which would erase the notes themselves if they came within reach.
    """
    entry = file.get([project_id]).get(project_id)
    if not (entry and entry.erased and entry.read(Retired).merged_into):
        return
    for space in (project_id, episode_space(owner, project_id)):
        ids = iter([record.id for record in every_record(file, space=space)])
        while page := set(islice(ids, PAGE)):
            if departed := page - file.made_here(page) - link.get(page).keys():
                file.drop(departed, space, entry.id)
